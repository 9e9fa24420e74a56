// What every page does.

import { submit } from "./forms.js";

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post" || "native" in form.dataset) return;
  event.preventDefault();
  submit(form, event.submitter);
});

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  const source = button.previousElementSibling;
  document.oncopy = (event) => {
    event.preventDefault();
    event.clipboardData.setData("text/plain", source.textContent);
    button.firstChild.textContent = "Copied";
    setTimeout(() => (button.firstChild.textContent = "Copy"), 1500);
  };
  getSelection().selectAllChildren(source);
  // The newer clipboard API is missing on a page that came over plain http.
  if (document.execCommand("copy")) getSelection().removeAllRanges();
  document.oncopy = null;
});

const clock = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});
for (const time of document.querySelectorAll("time[data-local]")) {
  time.textContent = clock.format(new Date(time.dateTime));
}

// After a sign-in in another tab, this one's forms work again, with their text still in them.
const tabs = new BroadcastChannel("csrf");
const tokenFields = () => document.querySelectorAll("input[name=csrf]");
tabs.onmessage = ({ data }) => tokenFields().forEach((field) => (field.value = data));
if (tokenFields()[0]?.value) tabs.postMessage(tokenFields()[0].value);
