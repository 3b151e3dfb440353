import { clock, count, el, seconds, show, usd } from "./dom.js";

export function showTrees(sessions, tasks) {
  const below = (parent, depth = 0) => {
    const subagents = depth < 20 ? tasks.filter((task) => task.parentSessionID === parent).reverse() : [];
    return subagents.length > 0 &&
      el("ul", {}, subagents.map((task) => el("li", {}, described(task), below(task.taskID, depth + 1))));
  };
  const trees = sessions.filter((session) => session.name).map((session) => {
    const task = tasks.find(({ taskID }) => taskID === session.name);
    return el("div", { class: "tree" },
      el("b", {}, usd(session.cost_usd)), " ", el("code", {}, session.name),
      el("span", { class: "muted" },
        ` attempts: ${count(session.attempts)} · errors: ${count(session.errors)} · last request at `, clock(session.last)),
      task && el("div", {}, "MCP task: ", described(task)),
      below(session.name));
  });
  show("trees", trees.length ? trees : el("p", { class: "empty" },
    "No opencode sessions in this period. Each appears here with its subagents and their cost."));
}

function described(task) {
  const state = task.queued ? "queued" : task.state;
  const facts = [
    usd(task.costUsd),
    task.endedAt && seconds(task.endedAt - task.startedAt),
    task.statusUncertain && "status unknown: no recent request",
    task.repeating && `keeps repeating a ${task.repeating} call`,
    task.reason,
  ];
  return [el("span", { class: state }, state), " ", el("b", {}, task.agent ?? "subagent"),
    ` ${task.description ?? ""} `, el("span", { class: "muted" }, facts.filter(Boolean).join(" · "))];
}
