// What the views share. Users' text only ever goes into textContent.

export const $ = (id) => document.getElementById(id);
export const number = (value) => Math.round(value).toLocaleString("en");
export const percent = (value) => `${Math.round(100 * value)}%`;

// The tags, commonest first, with their counts, their parents and the changes made to them.
export const setup = { labels: [], counts: [], parents: new Map(), changes: [] };
// The latest status goes to whoever listens here.
export const statuses = new EventTarget();

let isBusy = false;
export const busy = () => isBusy;

export function make(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

export function holding(element, ...children) {
  element.append(...children);
  return element;
}

export async function fetched(path, body) {
  const headers = { "Content-Type": "application/json", ...(setup.table && { "X-Table": setup.table }) };
  const options = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer. Try again once `fastml review` runs, at the address that it prints.");
  });
  if (response.ok) return response;
  const type = response.headers.get("Content-Type") ?? "";
  if (type.includes("json")) throw new Error((await response.json()).error);
  throw new Error(type.includes("text/plain") ? await response.text() : response.statusText);
}

export const asked = async (path, body) => (await fetched(path, body)).json();

export function announce(status) {
  statuses.dispatchEvent(new CustomEvent("status", { detail: status }));
}

export async function readSetup() {
  const answer = await asked("setup");
  Object.assign(setup, answer, { parents: new Map(Object.entries(answer.parents)) });
}

export function notify(text) {
  Object.assign($("notice"), { textContent: text, hidden: !text });
}

// The page moves on only when the server has answered, by which time a verdict is on the disk.
export async function act(failure, action) {
  if (isBusy) return;
  isBusy = true;
  document.body.ariaBusy = "true";
  try {
    await action();
    $("error").hidden = true;
  } catch (error) {
    notify("");
    Object.assign($("error"), { textContent: `${failure} ${error.message}`, hidden: false });
  } finally {
    isBusy = false;
    document.body.ariaBusy = "false";
  }
}

// What this tab has saved, so that it can be undone after a reload too.
export function history(name) {
  const key = () => `${location.pathname} ${setup.table} ${name}`;
  const items = () => JSON.parse(sessionStorage.getItem(key()) ?? "[]");
  const keep = (all) => sessionStorage.setItem(key(), JSON.stringify(all.slice(-100)));
  return {
    last: () => items().at(-1),
    push: (item) => keep([...items(), item]),
    pop: () => keep(items().slice(0, -1)),
  };
}

export function ancestors(name) {
  return (setup.parents.get(name) ?? []).flatMap((parent) => [parent, ...ancestors(parent)]);
}

// The names by the top of their first line of ancestors, each parent before its children.
export function grouped(names) {
  if (!setup.parents.size) return new Map([["", names]]);
  const path = (name) => (setup.parents.has(name) ? [...path(setup.parents.get(name)[0]), name] : [name]);
  const groups = new Map();
  for (const name of names) groups.set(path(name)[0], [...(groups.get(path(name)[0]) ?? []), name]);
  for (const own of groups.values()) own.sort((a, b) => (path(a).join("\0") < path(b).join("\0") ? -1 : 1));
  return groups;
}

export function onClick(actions) {
  for (const [id, action] of Object.entries(actions)) {
    $(id).onclick = (event) => {
      if (event.detail) $(id).blur();  // after a click, Enter saves again
      action();
    };
  }
}
