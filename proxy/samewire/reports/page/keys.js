// The keys that the index names.
const KEYS = {
  j: () => moveBy(1),
  k: () => moveBy(-1),
  x: (focus) => focus.closest("li, .pair, article")?.querySelector(":scope > .tick, :scope > :is(h3, p) > .tick")?.click(),
  c: () => byId("bar").querySelector(".copy").focus(),
  "/": () => byId("search").focus(),
  Escape: closeAt,
};

function moveBy(direction) {
  const current = document.activeElement.closest("article") ?? byId(view.target)?.closest("article");
  const ordered = direction > 0 ? articles : [...articles].reverse();
  const next = ordered.slice(ordered.indexOf(current) + 1).find((article) => !article.hidden);
  if (next) go({ target: next.id }, { replace: Boolean(current) });
}

// Closes the step or the difference that has the focus, and keeps the focus there.
function closeAt(focus) {
  const article = focus.closest("article");
  for (const each of article?.querySelectorAll(".exchange, .accepting, .endpoints") ?? []) each.open = false;
  article?.focus();
  focus.closest("#steps")?.querySelector("a[aria-expanded=true]")?.click();
}

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("select, [type=search]");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(KEYS, event.key)) return;
  event.preventDefault();
  KEYS[event.key](event.target);
});
