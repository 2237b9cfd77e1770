// Draws the steps and applies the filters. Text goes in only as text, never as markup.
const PAGE = 100;
const BARS = 120;
const WORST_FIRST = ["errored", "divergent", "blocked", "identical", "skipped"];
const byId = (id) => document.getElementById(id);
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const labels = [...byId("endpoint").options].slice(1).map((option) => option.textContent);
const steps = JSON.parse(byId("data").textContent).map(
  ([number, label, outcome, started, recorded, live, differences]) =>
    ({ number, label, outcome, started, recorded, live, differences }),
);
let chosen = steps;
let first = 0;

function filter() {
  const endpoint = byId("endpoint").value;
  const outcome = byId("outcome").value;
  const articles = [...document.querySelectorAll("article")];
  // A call is no step: it is found through the differences that name it.
  const named = new Set(
    articles.filter((article) => article.dataset.labels.split(" ").includes(endpoint)).map(({ dataset }) => +dataset.number),
  );
  const isCall = !steps.some((step) => String(step.label) === endpoint);
  const fits = (step) => (isCall ? step.differences.some((number) => named.has(number)) : String(step.label) === endpoint);
  chosen = steps.filter((step) => (!endpoint || fits(step)) && (!outcome || step.outcome === outcome));
  const shown = new Set(chosen.flatMap((step) => step.differences));
  for (const article of articles) article.hidden = Boolean(endpoint || outcome) && !shown.has(+article.dataset.number);
  const differences = articles.filter((article) => !article.hidden).length;
  byId("showing").value = `${chosen.length} of ${steps.length} steps, ${differences} of ${articles.length} differences`;
  drawTimeline();
  drawSteps(0);
}

function drawTimeline() {
  const size = Math.ceil(chosen.length / BARS);
  const bars = [];
  for (let at = 0; at < chosen.length; at += size) {
    const group = chosen.slice(at, at + size);
    const outcome = WORST_FIRST.find((name) => group.some((step) => step.outcome === name));
    bars.push({ at, group, outcome, slowest: Math.max(...group.map((step) => step.live ?? 0)) });
  }
  const top = Math.max(1, ...bars.map((bar) => bar.slowest));
  byId("timeline").replaceChildren(...bars.map(({ at, group, outcome, slowest }) => {
    const what = group.length > 1 ? `steps ${group[0].number} to ${group.at(-1).number}` : `step ${group[0].number}, ${labels[group[0].label]}`;
    const bar = make("div", { className: outcome, title: `${what}: ${outcome}, ${slowest} ms` });
    bar.style.height = `${25 + 75 * Math.sqrt(slowest / top)}%`;
    bar.onclick = () => {
      const index = at + group.findIndex((step) => step.outcome === outcome);
      drawSteps(index - (index % PAGE));
      byId("steps").tBodies[0].rows[index % PAGE].focus();
    };
    return bar;
  }));
  const ends = chosen.length ? [chosen[0], chosen.at(-1)] : [];
  byId("axis").replaceChildren(...ends.map((step) => make("span", {}, `step ${step.number}, at ${(step.started / 1000).toFixed(1)} s`)));
}

function drawSteps(from) {
  first = from;
  const rows = chosen.slice(first, first + PAGE).map((step) => {
    const links = step.differences.flatMap((number) => [make("a", { href: `#difference-${number}` }, number), " "]);
    const outcome = make("span", { className: step.outcome }, step.outcome);
    const cells = [[step.number], [labels[step.label]], [outcome], links, [step.recorded ?? ""], [step.live ?? ""]];
    return make("tr", { tabIndex: -1 }, ...cells.map((cell) => make("td", {}, ...cell)));
  });
  byId("steps").tBodies[0].replaceChildren(...rows);
  byId("pages").hidden = chosen.length <= PAGE;
  byId("page").value = `${first + 1} to ${first + rows.length} of ${chosen.length}`;
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE >= chosen.length;
}

async function copy(button) {
  const text = button.previousElementSibling;
  getSelection().selectAllChildren(text);
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected"; // a page served over plain HTTP has no clipboard
  }
}

byId("filters").hidden = false;
byId("filters").onchange = filter;
byId("previous").onclick = () => drawSteps(first - PAGE);
byId("next").onclick = () => drawSteps(first + PAGE);
document.onclick = ({ target }) => { if (target.matches(".copy")) copy(target); };
// A long value scrolls to its first change. Measuring waits until the value is in sight.
const watcher = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    target.scrollTop = (target.querySelector("mark")?.offsetTop ?? 0) - target.clientHeight / 2;
    watcher.unobserve(target);
  }
});
document.querySelectorAll(".values pre").forEach((value) => watcher.observe(value));
filter();
