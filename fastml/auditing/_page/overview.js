// How the table has changed, its batches, and how well the reviewers agree.
import { $, asked, holding, make, number, percent } from "./common.js";

function estimate(reviewer, name) {
  if ((reviewer[name] ?? null) === null) return "cannot tell yet";
  return `${percent(reviewer[name])} (${percent(reviewer[`${name}_low`])} to ${percent(reviewer[`${name}_high`])})`;
}

function line(reviewer) {
  const agreed = reviewer.n_shared ? percent(reviewer.n_agreed / reviewer.n_shared) : "-";
  const cells = [number(reviewer.n_rows), number(reviewer.n_shared), agreed, estimate(reviewer, "precision"), estimate(reviewer, "recall")];
  return holding(make("tr"), Object.assign(make("th", reviewer.rater), { scope: "row" }), ...cells.map((text) => make("td", text)));
}

export const overviewView = {
  panel: "overview-view",
  keys: {},
  async open() {
    const overview = await asked("overview");
    $("table-changes").textContent = overview.changes ?? "No other version of this table is on record.";
    const kinds = Object.entries(overview.changed_ids).filter(([, ids]) => ids.length);
    $("changed-ids").replaceChildren(...kinds.map(([kind, ids]) =>
      holding(make("details"), make("summary", `The first ids that are ${kind}`), make("p", ids.join(", ")))));
    $("batches").replaceChildren(...overview.batches.map((text) => make("li", text)));
    $("reviewers").replaceChildren(...overview.reviewers.map(line));
  },
};
