// Keeps what is ticked, and writes the one command that accepts it.
// The id of a pair is that of its difference and a dot; the id of an endpoint's part has a hyphen there.
const ticked = new Set();
const boxes = new Map([...document.querySelectorAll("article .tick")].map((box) => [box.value, box]));
const wholeOf = (id) => id.split(/[.-]/)[0];
const kindOf = (id) => (id.includes(".") ? "pair" : id.includes("-") ? "endpoint's part" : "difference");
const isTicked = (id) => ticked.has(id) || ticked.has(wholeOf(id));
const within = (whole) => [...byId(whole).querySelectorAll(".tick")].map((box) => box.value);
const linesOf = (group) => [...group.querySelectorAll("li:not([hidden])")];

function tick(id, isOn) {
  const whole = wholeOf(id);
  if (id === whole) {
    for (const each of within(whole)) ticked.delete(each);
  } else if (ticked.has(whole) && !isOn) { // all but this one
    ticked.delete(whole);
    for (const each of within(whole)) if (kindOf(each) === kindOf(id)) ticked.add(each);
  }
  if (!isOn) ticked.delete(id);
  else if (!ticked.has(whole)) ticked.add(id);
}

// Returns what the box of a group in the index stands for: whole differences, unless it shows only some of their parts.
function idsOf(group) {
  const lines = linesOf(group);
  const counts = new Map();
  for (const { dataset } of lines) counts.set(dataset.id, (counts.get(dataset.id) ?? 0) + 1);
  const isShownWhole = (id) => boxes.has(id) && counts.get(id) === labelsOf(byId(id)).length;
  return [...new Set(lines.map((line) => (isShownWhole(line.dataset.id) ? line.dataset.id : line.querySelector(".tick")?.value)))].filter(Boolean);
}

function drawTicks() {
  const begun = new Set([...ticked].map(wholeOf));
  const isBegun = (id) => isTicked(id) || begun.has(id);
  for (const box of document.querySelectorAll(".tick")) {
    box.checked = isTicked(box.value);
    box.indeterminate = !box.checked && isBegun(box.value);
  }
  for (const box of document.querySelectorAll(".all")) {
    const ids = idsOf(box.closest(".group"));
    box.disabled = !ids.length;
    box.checked = !box.disabled && ids.every(isTicked);
    box.indeterminate = !box.checked && ids.some(isBegun);
  }
  drawBar();
}

// The command takes only what the filters leave in sight: under one endpoint, only its part of a difference.
function drawBar() {
  const isPartlyHidden = (id) => id === wholeOf(id) && byId(id).querySelector(".endpoints [hidden]") && !byId(id).hidden;
  const wanted = [...boxes.keys()].filter((id) => ticked.has(id)).flatMap((id) => (isPartlyHidden(id) ? within(id).filter((each) => each.includes("-")) : [id]));
  const seen = wanted.filter((id) => !boxes.get(id).closest("[hidden]"));
  const counts = ["difference", "endpoint's part", "pair"].map((kind) => [seen.filter((id) => kindOf(id) === kind).length, kind]);
  const what = counts.filter(([count]) => count).map((each) => plural(...each)).join(", ") || "nothing in sight";
  const breaking = seen.filter((id) => byId(wholeOf(id)).dataset.harm === "breaking").length;
  const left = articles.length - counts[0][0];
  const hidden = wanted.length - seen.length;
  byId("bar").hidden = !ticked.size;
  byId("ticked").textContent = `Ticked: ${what} (${breaking} breaking). Not ticked in full: ${plural(left, "difference")}.`;
  byId("left-out").textContent = hidden ? `The command leaves out ${plural(hidden, "tick")} that the filters hide.` : "";
  const snippet = byId("bar").querySelector(".snippet");
  snippet.hidden = !seen.length;
  snippet.querySelector("pre").textContent = seen.length ? data.accept.join(seen.join(" ")) : "";
  snippet.querySelector(".copy").textContent = "Copy";
}

document.addEventListener("change", ({ target }) => {
  if (!target.matches(".tick, .all")) return;
  for (const id of target.matches(".all") ? idsOf(target.closest(".group")) : [target.value]) tick(id, target.checked);
  drawTicks();
});
byId("untick").onclick = () => {
  ticked.clear();
  drawTicks();
  document.querySelector(".all").focus({ preventScroll: true });
};
