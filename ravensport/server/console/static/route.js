// The route form: adds and removes credentials, and shows the fields that each one's choices call for.

const list = document.getElementById("credentials");
const addButton = document.getElementById("add-credential");
let nextIndex = list.children.length;

addButton.addEventListener("click", () => {
  const row = document.getElementById("new-credential").innerHTML;
  list.insertAdjacentHTML("beforeend", row.replaceAll(".NEW.", `.${nextIndex++}.`));
  list.lastElementChild.querySelector("select").focus();
});

list.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-remove]")) return;
  target.closest(".credential").remove();
  addButton.focus();
});

function showFields(select) {
  const name = select.name.split(".").pop();
  for (const part of select.closest(".credential").querySelectorAll(`[data-when="${name}"]`)) {
    part.hidden = !part.dataset.is.split(",").includes(select.value);
  }
}

list.addEventListener("change", ({ target }) => target.matches("select") && showFields(target));
// The browser restores the choices after Back.
addEventListener("pageshow", () => list.querySelectorAll("select").forEach(showFields));
