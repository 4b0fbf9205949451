import { find } from "./page.js";

/** Resolves once the right token has been given. */
export function signIn() {
  const dialog = find("#sign-in");
  dialog.showModal();
  dialog.onclose = () => dialog.showModal();
  return new Promise((resolve) => {
    find("form", dialog).onsubmit = async (event) => {
      event.preventDefault();
      const token = find("input", dialog).value.trim();
      const headers = { Authorization: `Bearer ${token}` };
      const reply = await fetch("api/session", { method: "POST", headers }).catch(() => null);
      find(".fault", dialog).textContent = reply?.ok ? "" : "That token was not accepted.";
      if (!reply?.ok) return;
      dialog.onclose = null;
      dialog.close();
      resolve();
    };
  });
}
