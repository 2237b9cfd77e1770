// Filters the differences, and draws the steps.
// The address holds the whole view, as in #k3fa9x?outcome=failing, so Back, reload and a copied link all keep it.
const PAGE = 100;
const BARS = 120;
const WORST_FIRST = ["errored", "divergent", "blocked", "identical", "skipped"];
const FAILING = ["errored", "divergent", "blocked"];
const FILTERS = ["endpoint", "outcome", "search", "wide"]; // a wide search also shows the differences of matching steps
const NO_FILTERS = Object.fromEntries(FILTERS.map((name) => [name, ""]));

const labels = [...byId("endpoint").options].slice(1).map((option) => option.textContent);
const steps = data.steps.map(([number, label, outcome, started, recorded, live, differences]) => (
  { number, label: labels[label], outcome, started, recorded, live, differences }
));
const idOf = new Map(articles.map((article) => [+article.dataset.number, article.id]));
const isRequest = (step) => step.number > 0; // step 0 is start-up
let chosen = steps;
let view = {};

function readAddress() {
  const [target, query] = location.hash.slice(1).split(/\?(.*)/s);
  const parameters = new URLSearchParams(query);
  const found = { target, page: Math.max(parseInt(parameters.get("page"), 10) || 1, 1) };
  for (const name of FILTERS) found[name] = parameters.get(name) ?? "";
  return found;
}

function address({ target, page, ...filters }) {
  const parameters = new URLSearchParams(Object.entries(filters).filter(([, value]) => value));
  if (page > 1) parameters.set("page", page);
  return `#${target}${String(parameters) ? "?" : ""}${parameters}`;
}

function go(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", address({ ...view, target: "", ...changes }));
  draw();
}

function draw() {
  view = readAddress();
  byId("endpoint").selectedIndex = labels.indexOf(view.endpoint) + 1;
  byId("outcome").value = view.outcome;
  if (byId("search").value !== view.search) byId("search").value = view.search;
  filter();
  drawIndex();
  drawTicks();
  drawTimeline();
  drawSteps();
  showTarget();
}

// What a search looks through is gathered when it is first needed.
const searchable = new Map();
function matches(subject, gather) {
  if (!searchable.has(subject)) searchable.set(subject, gather().toLowerCase());
  return searchable.get(subject).includes(view.search.trim().toLowerCase());
}

function stepText(step) {
  const parts = data.exchanges[step.number]?.[1] ?? [];
  const lines = parts.flatMap(([, , rows]) => rows.flatMap(([, left, right]) => [left ?? "", right ?? ""]));
  return [step.label, ...lines, ...tableTexts(data.exchanges[step.number]?.[2] ?? [])].join("\n");
}

// All that a difference says but its commands, which would match every file's name.
function articleText(article) {
  const texts = article.querySelectorAll("h3, .values pre, .pair > p, dd:not(.rerun), .endpoints label");
  return [...[...texts].map((element) => element.textContent), ...labelsOf(article)].join("\n");
}

const labelsOf = (article) => article.dataset.labels.trim().split(" ").map((position) => labels[position]);

// Returns the steps and the differences that some filters leave.
function matching({ endpoint, outcome, search, wide }) {
  const numbersOf = (some) => new Set(some.map((article) => +article.dataset.number));
  const naming = numbersOf(articles.filter((article) => labelsOf(article).includes(endpoint)));
  const found = numbersOf(search ? articles.filter((article) => matches(article, () => articleText(article))) : []);
  const shows = (step, numbers) => step.differences.some((number) => numbers.has(number));
  // A call is no step: it is found through the differences that name it.
  const isCall = !steps.some((step) => step.label === endpoint);
  const fitsEndpoint = (step) => !endpoint || (isCall ? shows(step, naming) : step.label === endpoint);
  const fitsOutcome = (step) => !outcome || step.outcome === outcome || (outcome === "failing" && FAILING.includes(step.outcome));
  const holdsText = (step) => !search || matches(step, () => stepText(step));
  const left = steps.filter((step) => fitsEndpoint(step) && fitsOutcome(step) && (holdsText(step) || shows(step, found)));

  // A search shows the differences that hold the text, or if none does, those of the steps that hold it.
  const ofHolders = new Set(left.filter(holdsText).flatMap((step) => step.differences));
  const own = new Set(left.flatMap((step) => step.differences).filter((number) => found.has(number)));
  const fits = (number) => own.has(number) || ((wide || !own.size) && ofHolders.has(number));
  return { steps: left, differences: endpoint || outcome || search ? articles.filter((article) => fits(+article.dataset.number)) : articles };
}

function filter() {
  const found = matching(view);
  chosen = found.steps;
  const visible = new Set([...found.differences, byId(view.target)?.closest("article")].filter(Boolean));
  for (const article of articles) article.hidden = !visible.has(article);
  byId("showing").value = `${chosen.filter(isRequest).length} of ${steps.filter(isRequest).length} steps, ${visible.size} of ${articles.length} differences`;
  byId("unseen").replaceChildren(...unseen(found).map((words) => make("p", {}, ...words)));
}

// Says what the filters keep out of sight, each with the way to it.
function unseen(found) {
  const said = [];
  const offer = (text, changes) => make("button", { type: "button", onclick: () => { go(changes); byId("search").focus(); } }, text);
  const beyond = (changes) => Object.entries(matching({ ...view, ...changes })).map(([name, all]) => all.length - found[name].length);
  if (/^[b-z]{6,}(\.[b-z]+)?$/.test(view.target) && !byId(view.target)) said.push([`This report has no difference ${view.target}. It may have been accepted or mended.`]);
  if (view.search) {
    const [moreSteps] = beyond({ endpoint: "", outcome: "" });
    const [, moreDifferences] = beyond({ wide: "yes" });
    const unsearched = steps.filter((step) => isRequest(step) && !isWhole(step.number)).length;
    if (moreSteps) said.push([`The other filters hide matches in ${plural(moreSteps, "step")}. `, offer("Search all steps", { endpoint: "", outcome: "" })]);
    if (moreDifferences) said.push([`The steps that hold this text have ${plural(moreDifferences, "other difference")}. `, offer("Show them", { wide: "yes" })]);
    if (unsearched) said.push([`Text that is not on this page was not searched, in ${plural(unsearched, "step")}.`]);
  }
  if (view.endpoint && !labels.includes(view.endpoint)) said.push([`This report has no endpoint ${view.endpoint}.`]);
  if (FILTERS.some((name) => view[name])) said.push([offer("Clear the filters", NO_FILTERS)]);
  return said;
}

// With one endpoint chosen, the index lists only that endpoint's part of a difference.
function drawIndex() {
  for (const line of document.querySelectorAll("#index li, .endpoints label")) {
    const article = line.closest("article") ?? byId(line.dataset.id);
    line.hidden = article.hidden || (labelsOf(article).includes(view.endpoint) && labels[line.dataset.label] !== view.endpoint);
  }
  for (const group of document.querySelectorAll("#index .group")) {
    const count = new Set(linesOf(group).map((line) => line.dataset.id)).size;
    group.hidden = !count;
    group.querySelector("output")?.replaceChildren(plural(count, "difference"));
    if (view.search) group.querySelector(":scope > details")?.setAttribute("open", "");
  }
}

function drawTimeline() {
  const size = Math.ceil(chosen.length / BARS);
  const bars = [];
  for (let start = 0; start < chosen.length; start += size) {
    const group = chosen.slice(start, start + size);
    const outcome = WORST_FIRST.find((name) => group.some((step) => step.outcome === name)) ?? group[0].outcome;
    bars.push({ group, outcome, slowest: Math.max(...group.map((step) => step.live ?? 0)) });
  }
  const top = Math.max(1, ...bars.map((bar) => bar.slowest));
  byId("timeline").replaceChildren(...bars.map(({ group, outcome, slowest }) => {
    const what = group.length > 1 ? `steps ${group[0].number} to ${group.at(-1).number}` : `step ${group[0].number}, ${group[0].label}`;
    const bar = make("div", { className: outcome, title: `${what}: ${outcome}, ${slowest} ms` });
    bar.style.height = `${25 + 75 * Math.sqrt(slowest / top)}%`;
    bar.onclick = () => go({ target: `step-${group.find((step) => step.outcome === outcome).number}` });
    return bar;
  }));
  const ends = chosen.length ? [chosen[0], chosen.at(-1)] : [];
  byId("axis").replaceChildren(...ends.map((step) => make("span", {}, `step ${step.number}, at ${(step.started / 1000).toFixed(1)} s`)));
}

function drawSteps() {
  const opened = chosen.findIndex((step) => `step-${step.number}` === view.target);
  const pages = Math.max(Math.ceil(chosen.length / PAGE), 1);
  view.page = opened >= 0 ? Math.floor(opened / PAGE) + 1 : Math.min(view.page, pages);
  const first = (view.page - 1) * PAGE;
  const shown = chosen.slice(first, first + PAGE);
  byId("steps").tBodies[0].replaceChildren(...shown.flatMap((step) => stepRows(step, step === chosen[opened])));
  byId("pages").hidden = pages === 1;
  byId("page").value = `${first + 1} to ${first + shown.length} of ${chosen.length}`;
  byId("previous").disabled = view.page === 1;
  byId("next").disabled = view.page === pages;
}

function stepRows(step, isOpen) {
  const id = `step-${step.number}`;
  const request = data.exchanges[step.number]?.[0];
  const cells = [
    [make("a", { href: isOpen ? "#" : `#${id}`, ariaExpanded: String(isOpen) }, step.number)],
    [step.label, request && request !== step.label ? make("code", { className: "quiet" }, request) : ""],
    [make("span", { className: step.outcome }, step.outcome)],
    step.differences.flatMap((number) => [make("a", { href: `#${idOf.get(number)}` }, number), " "]),
    [step.recorded ?? ""],
    [step.live ?? ""],
  ];
  const row = make("tr", { id, tabIndex: -1 }, ...cells.map((cell) => make("td", {}, ...cell)));
  return isOpen ? [row, make("tr", { className: "opened" }, make("th", { colSpan: cells.length }, drawExchange(step.number)))] : [row];
}

function showTarget() {
  const element = byId(view.target);
  if (!element) return;
  const box = element.closest(".pair, article") ?? element;
  const exchange = box.matches(".pair, article") && box.querySelector(":scope > .exchange");
  if (exchange) exchange.open = true;
  box.tabIndex = -1;
  box.focus({ preventScroll: true }); // after a link to a pair, `x` ticks only that pair
  box.scrollIntoView();
}

byId("filters").hidden = false;
byId("filters").onsubmit = (event) => {
  event.preventDefault();
  moveBy(1); // Enter leads from the search to its first match
};
byId("endpoint").onchange = () => go({ endpoint: labels[byId("endpoint").value] ?? "", page: 1 });
byId("outcome").onchange = () => go({ outcome: byId("outcome").value, page: 1 });
// A search is one entry in the history, however many letters are typed.
byId("search").oninput = () => go({ search: byId("search").value, wide: "", page: 1 }, { replace: Boolean(view.search) });
byId("previous").onclick = () => go({ page: view.page - 1 });
byId("next").onclick = () => go({ page: view.page + 1 });
window.onpopstate = draw;
document.onclick = (event) => {
  const link = event.target.closest("a[href^='#']");
  if (event.target.matches(".copy")) copy(event.target);
  if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    const row = link.closest("tr[id]")?.id;
    go({ target: link.getAttribute("href").slice(1) });
    if (!view.target) byId(row)?.querySelector("a").focus(); // the step was closed, and its row is a new element
  }
};
document.addEventListener("toggle", ({ target }) => {
  if (!target.matches(".exchange") || target.children.length > 1) return;
  target.append(drawExchange(+target.dataset.step));
  if (!seekTable(target)) seek(target.parentElement, target);
}, true);

// A long value scrolls to its first change. Measuring waits until the value is in sight.
const watcher = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    target.scrollTop = (target.querySelector("mark")?.offsetTop ?? 0) - target.clientHeight / 2;
    watcher.unobserve(target);
  }
});
document.querySelectorAll("article > .values pre").forEach((value) => watcher.observe(value));

draw();
