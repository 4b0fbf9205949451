// The form, which stays open until the status loads again.

import { api, find } from "./page.js";
import { capitalised } from "./wording.js";

const dialog = find("#sign-in");
const { name, secret } = find("form", dialog).elements;

export async function signIn() {
  if (dialog.open) return;
  const ways = await api("sign-in").catch(() => null);
  if (!ways) return;
  find(".name", dialog).hidden = !ways.users;
  name.required = !ways.token;
  const either = ways.token ? "Password, or the site's token with no name" : "Password";
  find(".secret", dialog).textContent = ways.users ? either : "The token from the site file";
  dialog.showModal();
}

find("form", dialog).onsubmit = async (event) => {
  event.preventDefault();
  const fault = find(".fault", dialog);
  const isNamed = Boolean(name.value.trim());
  fault.textContent = "";
  try {
    if (isNamed) await api("sign-in", "POST", { name: name.value, password: secret.value });
    else await api("session", "POST", undefined, { Authorization: `Bearer ${asHeader(secret.value)}` });
    secret.value = "";
  } catch (error) {
    const isRefusedToken = error.status === 401 && !isNamed;
    fault.textContent = isRefusedToken ? "That token was not accepted." : `${capitalised(error.message)}.`;
  }
};

/** A token is ASCII. Anything else would fail in the browser, as if the server were down. */
const asHeader = (token) => token.trim().replace(/[^ -~]/g, "?");
