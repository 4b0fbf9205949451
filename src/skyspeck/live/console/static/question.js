// Asks before something that is hard to take back. The focus starts on Cancel, so no stray key agrees.

import { element, find } from "./page.js";

const dialog = find("#question");

find(".cancel", dialog).onclick = () => dialog.close();

/** `answers` has a function under each button's text, and the chosen one is called. */
export function ask(question, explanation, answers) {
  find("h2", dialog).textContent = question;
  find("header p", dialog).textContent = explanation;
  find(".answers", dialog).replaceChildren(
    ...Object.entries(answers).map(([text, action]) => {
      const button = element("button", text, "primary");
      button.onclick = () => {
        dialog.close();
        action();
      };
      return button;
    }),
  );
  dialog.showModal();
}
