// Reeve's plugin for opencode. It reports and routes; the gate makes every decision.
import { server } from "./v1.js";
import { setup } from "./v2.js";

export default { id: "reeve", server, setup };
