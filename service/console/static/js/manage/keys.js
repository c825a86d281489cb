// Keys for other people and programs: each has a role, and a set of collections.
import { createKey, endKey, listKeys } from "../api.js";
import { ask, openDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { date, number } from "../ui/format.js";
import { pager } from "../ui/pager.js";
import { button, card, choices, copyButton, empty, field, heading, notice, table } from "../ui/parts.js";
import { toast } from "../ui/toast.js";

const ROLES = {
  recognize: ["Recognise", "Asks, and sees nothing but the answers."],
  read: ["Read", "Also sees the references, labels, metadata, jobs, history and usage."],
  write: ["Write", "Also teaches, edits, trains and deletes."],
};

const expiry = ({ expires }) => (expires ? [date(expires), new Date(expires) <= new Date() && [" ", h("span.badge", "expired")]] : "Never");

export function keysPage({ keyed, signal }) {
  const title = (...actions) => heading("Keys", "Give each customer or program a key of its own.", actions);
  if (!keyed) {
    return [title(), card(null, empty("key", "This service is open",
      ["Whoever can reach it may do everything. Once it is started with ", h("code", "--api-key"), ", that key can make others here."]))];
  }
  const list = pager(signal, (cursor, until) => listKeys({ cursor }, until), (keys) => keys.length
    ? table(["Name", "Role", "Collections", "A minute", "Made", "Expires", "Last used", ""], keys.map(row))
    : empty("key", "No keys yet", "A key sees only its own collections, and can be ended at any time."), { addressed: true });
  return [title(button("New key", create, { icon: "plus", kind: "primary" })), card(null, list.element)];

  function row(key) {
    return [h("strong", h("bdi", key.name)), h("span.badge", ROLES[key.role][0]), h("bdi", key.collections.join(", ")),
      key.per_minute ? number(key.per_minute) : "Any", date(key.created_at), expiry(key), key.last_used ? date(key.last_used) : "Never",
      button("End", () => end(key), { kind: "inline", "aria-label": `End ${key.name}` })];
  }

  async function end({ id, name }) {
    const content = h("p", "Whatever uses it is refused from now on. This cannot be undone.");
    if (!(await ask({ title: `End ${name}?`, content, action: "End the key", danger: true, submit: () => endKey(id) }))) return;
    toast(`Ended ${name}.`);
    list.reload();
  }

  async function create() {
    const name = h("input", { required: true, maxlength: 200, autocomplete: "off", placeholder: "Acme's app" });
    const collections = h("input", { required: true, autocomplete: "off", autocapitalize: "off", placeholder: "acme-*, shared" });
    const role = choices("What may it do?", ROLES);
    const [expires, perMinute] = [h("input", { type: "date" }), h("input", { type: "number", min: 1, step: 1, placeholder: "Any number" })];
    const made = await ask({
      title: "New key",
      content: [field("Name", name), role.element, field("Collections", collections, "Names, with commas between. A * stands for any text."),
        h("div.finders", field("Expires", expires, "As that day begins. Empty is never."), field("Requests a minute", perMinute))],
      action: "Make the key",
      submit: () => createKey({
        name: name.value, role: role.chosen(), collections: collections.value.split(/[\s,;]+/).filter(Boolean),
        // With a time, the browser reads the date in the user's own zone.
        expires: expires.value ? new Date(`${expires.value}T00:00`) : null, per_minute: perMinute.valueAsNumber || null,
      }),
    });
    if (!made) return;
    list.restart();
    const secret = h("pre.grow", made.key);
    openDialog(`The key for ${made.name}`, h("div.stack",
      h("div.row", secret, copyButton("Copy the key", secret)), notice("warning", "Copy it now: it is never shown again.")));
  }
}
