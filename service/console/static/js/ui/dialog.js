import { fill, h } from "./dom.js";
import { button, errorNotice, iconButton, whileBusy } from "./parts.js";
import { toastError } from "./toast.js";

/** Show a modal dialog. The browser keeps the focus inside it and hands it back afterwards. */
export function openDialog(title, content, { wide = false } = {}) {
  const dialog = h(wide ? "dialog.wide" : "dialog", { "aria-label": title, onclose },
    h("h2", title), content, iconButton("close", "Close", () => dialog.close()));
  document.body.append(dialog);
  dialog.showModal();
  return dialog;

  function onclose() {
    dialog.remove();
    // A drop opened it, or its button has gone meanwhile.
    if (document.activeElement === document.body) document.querySelector("main").focus({ preventScroll: true });
  }
}

/**
 * Show a form and run `submit` when it is sent. A failure is shown in the form, which stays open,
 * or as a toast if the user has closed it meanwhile.
 * Resolves to what `submit` returned (true for nothing), or to null if the user backed out.
 */
export function ask({ title, content, action, danger = false, wide = false, submit, onclose }) {
  return new Promise((resolve) => {
    const problem = h("div.slot");
    const send = h(`button.button.${danger ? "danger" : "primary"}`, action);
    const form = h("form.stack", { onsubmit },
      content, problem, h("div.row.end", button("Cancel", () => dialog.close()), send));
    const dialog = openDialog(title, form, { wide });
    let sending;
    dialog.addEventListener("close", async () => {
      onclose?.();
      // Closing cannot call a request back, so the caller still has to hear how it ended.
      await sending;
      resolve(null);
    });

    function onsubmit(event) {
      event.preventDefault();
      if (send.ariaBusy) return;
      sending = whileBusy(send, async () => {
        const outcome = (await submit()) ?? true;
        dialog.close();
        resolve(outcome);
      }).catch((error) => (dialog.open ? fill(problem, errorNotice(error)) : toastError(error)));
    }
  });
}

export const confirmDelete = (title, consequence, submit) =>
  ask({ title, content: h("p", consequence), action: "Delete", danger: true, submit });
