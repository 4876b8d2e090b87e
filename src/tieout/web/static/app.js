// Conveniences only: every page works without this.

addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const row = document.activeElement.closest("tr");
  const links = [...document.querySelectorAll("a.main")];
  const step = { j: 1, k: -1 }[event.key];
  if (step) links[links.indexOf(row?.querySelector("a.main")) + step]?.focus();
  if (event.key === "x") row?.querySelector("[name=chosen]")?.click();
  if (event.key === "/" && document.querySelector("[type=search]")) {
    event.preventDefault();
    document.querySelector("[type=search]").select();
  }
});

addEventListener("click", ({ target }) => {
  if (target.matches("[data-back]")) history.back();
  if (target.matches("[data-all]")) {
    for (const box of target.form.querySelectorAll("[name=chosen]")) box.checked = target.checked;
  }
  // One form has several actions, and each needs other fields.
  if (target.matches("[data-needs]")) {
    for (const field of target.form.querySelectorAll(".fields input")) {
      field.required = target.dataset.needs.split(" ").includes(field.name);
    }
  }
});

addEventListener("dragover", (event) => event.target.closest(".drop") && event.preventDefault());

addEventListener("drop", (event) => {
  const field = event.target.closest(".drop")?.querySelector("input");
  if (!field) return;
  event.preventDefault();
  field.files = event.dataTransfer.files;
});
