// Shows the gate's notices on opencode v2's screen, which its server side cannot reach.
import { Gate, ignoringErrors } from "./gate.js";

const POLL_MS = 3000;

export default {
  id: "reeve",
  /** @param {V2Screen} ctx */
  setup(ctx) {
    const gate = new Gate(ctx.options);
    const showNotices = ignoringErrors(async () => {
      for (const message of await gate.newNotices()) {
        ctx.ui.toast.show({ title: "Reeve", message, variant: "warning" });
      }
    });
    const timer = setInterval(showNotices, POLL_MS);
    void showNotices();
    return () => clearInterval(timer);
  },
};
