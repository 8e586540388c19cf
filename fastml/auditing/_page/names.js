// The vocabulary: add, rename, merge and retire tags.
import { $, act, announce, asked, grouped, holding, make, notify, number, onClick, readSetup, setup } from "./common.js";

const form = $("change");

const send = (path, body, done) => act("Not changed.", async () => {
  notify("Fitting the model again…");
  const status = await asked(path, body);
  await readSetup();
  announce(status);
  form.elements.tag.value = form.elements.to.value = "";
  await show();
  notify(done);
});

function proposal([tag, to, why]) {
  const merge = () => send("tags", { action: "merge", tag, to }, `Merged “${tag}” into “${to}”.`);
  const button = Object.assign(make("button", `Merge “${tag}” into “${to}”`), { onclick: merge });
  return holding(make("li"), button, make("small", why));
}

async function show() {
  const counts = new Map(setup.labels.map((name, place) => [name, setup.counts[place]]));
  $("all-tags").replaceChildren(...setup.labels.map((name) => new Option(name, name)));
  $("counts").replaceChildren(...[...grouped(setup.labels).values()].map((names) =>
    holding(make("div", "", "group"), ...names.map((name) =>
      holding(make("span", name, setup.parents.has(name) ? "tag child" : "tag"), make("small", number(counts.get(name))))))));
  const changes = setup.changes.map(([text, who, when]) => holding(make("li", text), make("small", `${who} ${when.slice(0, 10)}`)));
  $("changes").replaceChildren(...(changes.length ? changes : [make("li", "None.")]));
  $("undo-change").hidden = !changes.length;
  const merges = await asked("merges");
  $("merges").replaceChildren(...(merges.length ? merges.map(proposal) : [make("li", "None, by spelling or by use.")]));
}

form.elements.verb.onchange = () => {
  const label = { rename: "New name", merge: "Into" }[form.elements.verb.value];
  $("to-label").textContent = label ?? "";
  $("to-label").parentElement.hidden = !label;
  form.elements.to.required = !!label;
};
form.onsubmit = (event) => {
  event.preventDefault();
  const { verb, tag, to } = form.elements;
  send("tags", { action: verb.value, tag: tag.value, to: to.required ? to.value : "" }, "The change is made.");
};
onClick({ "undo-change": () => send("undo-tags", {}, "The change is taken back.") });

export const namesView = { panel: "names-view", keys: { "/": () => form.elements.verb.focus() }, open: show };
