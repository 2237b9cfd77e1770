// Draws the request and the answers of one step. exchanges.py has aligned the lines; this folds and marks them.
const CONTEXT = 2; // equal lines that stay in sight round a change
const OPENING = 24; // lines of a body that stay in sight where nothing changed

function drawExchange(number) {
  const exchange = data.exchanges[number];
  const [, parts, tables] = exchange ?? ["", [], []];
  const drawn = make("div", { className: "parts" }, ...parts.map(drawPart), ...drawTables(tables));
  if (!data.inspect.length) drawn.append(make("p", { className: "quiet" }, "The answers that were compared were not kept. To see them, run compare with --trace FILE."));
  for (const [side, command] of isWhole(number) ? [] : data.inspect) {
    const title = `${exchange ? "Part of this step" : "This step"} is not on the page. This command shows ${side}`;
    const button = make("button", { type: "button", className: "copy", ariaLabel: `Copy: ${title}` }, "Copy");
    drawn.append(make("div", { className: "snippet inspect" }, make("span", {}, title), make("pre", {}, `${command} ${number}`), button));
  }
  return drawn;
}

function isWhole(number) {
  const [, parts, tables] = data.exchanges[number] ?? [];
  const isCut = ([kind, ...texts]) => kind === "note" || texts.some((text) => text?.length >= data.longestLine);
  return Boolean(parts) && !parts.some(([, , rows]) => rows.some(isCut)) && !tables.some(([, , , leftOut]) => leftOut);
}

function drawPart([title, columns, rows, folded]) {
  const lines = make("div", { className: columns.length ? "lines two" : "lines" });
  if (columns.length) lines.append(make("div", { className: "row heads" }, ...columns.map((name) => make("span", {}, name))));
  const inSight = rowsInSight(rows);
  for (let start = 0, end = 0; start < rows.length; start = end) {
    while (end < rows.length && inSight[end] === inSight[start]) end += 1;
    const run = rows.slice(start, end);
    const draw = () => run.map((row) => drawRow(row, columns.length > 0));
    if (inSight[start] || run.length < 3) lines.append(...draw());
    else lines.append(foldButton(run, draw, columns.length > 0));
  }
  const part = make("details", { className: "part", open: !folded }, make("summary", {}, title), lines);
  if (rows.some(([kind]) => kind === "explained")) {
    part.append(make("p", { className: "quiet legend" }, "A dotted line marks what differs but was not reported: a fresh id, a time, or what a rule forgave."));
  }
  return part;
}

// A step can show many differences. This outlines the line that reads most like the one in the box, and scrolls to it.
function seek(box, exchange) {
  const rows = [...exchange.querySelectorAll(".row.reported")];
  if (rows.length < 2) return;
  const texts = [...box.querySelectorAll(":scope > .values pre")].map((value) => value.textContent.replace(/^\w+ ?"?|"$/g, ""));
  const key = box.closest("article").querySelector("h3 code")?.textContent.match(/[\p{L}\p{N}_-]+/gu)?.at(-1);
  const pieces = texts.flatMap((text) => text.split(/\\./)); // what stands between escapes reads the same in any format
  // The key is a clue where it names a JSON member, or begins the line as a header's name does.
  const clues = [...new Set([`"${key}":`, `\n${key}:`, ...pieces.map((piece) => piece.trim().slice(0, 80))])];
  const weigh = (row) => clues.reduce((sum, clue) => sum + (`\n${row.textContent}`.includes(clue) ? clue.length : 0), 0);
  const bare = (text) => text.replace(/[\s,]/g, "");
  const wholes = texts.filter((text) => /^[{[]./.test(text)).map((text) => bare(text.slice(0, 200))); // a lost or added object spans lines
  const lines = rows.map((row) => bare(row.textContent));
  const beginsWhole = (index) => wholes.some((whole) => lines.slice(index, index + 100).join("").startsWith(whole));
  const scores = rows.map((row, index) => (beginsWhole(index) ? Infinity : weigh(row)));
  const best = Math.max(...scores);
  if (!best) return;
  const row = rows[scores.indexOf(best)];
  row.classList.add("sought");
  row.parentElement.scrollTop = row.offsetTop - row.parentElement.clientHeight / 3;
}

function rowsInSight(rows) {
  const sought = byId("search").value.trim().toLowerCase();
  const holdsSought = (texts) => Boolean(sought) && texts.some((text) => text?.toLowerCase().includes(sought));
  const inSight = rows.map(([kind, ...texts], index) => kind === "note" || index === 0 || holdsSought(texts));
  const changes = rows.flatMap(([kind], index) => (kind === "reported" ? [index] : []));
  for (const index of changes) inSight.fill(true, Math.max(index - CONTEXT, 0), index + CONTEXT + 1);
  const body = rows.findIndex(([, text]) => text === "") + 1; // an empty line ends the headers
  return changes.length ? inSight : inSight.fill(true, body, body + OPENING);
}

function foldButton(run, draw, twoColumns) {
  const text = `Show ${run.length} more lines${twoColumns ? ", with no difference" : ""}`;
  const button = make("button", { type: "button", className: "fold" }, text);
  button.onclick = () => {
    const rows = draw();
    button.replaceWith(...rows);
    Object.assign(rows[0], { tabIndex: -1 }).focus({ preventScroll: true });
  };
  return button;
}

function drawRow([kind, left, right], twoColumns) {
  let cells = [make("span", {}, left)];
  if (kind === "equal" && twoColumns) cells.push(make("span", { className: "again" }, left));
  if (kind === "reported" || kind === "explained") cells = [drawSide("recorded", left, right), drawSide("candidate", right, left)];
  return make("div", { className: `row ${kind}` }, ...cells);
}

// Marks the words between those with which both sides begin and end.
function drawSide(side, text, other) {
  if (text === null) return make("span", { className: "absent" });
  const [ours, theirs] = [text, other ?? ""].map((each) => each.match(/[\p{L}\p{N}_]+|./gsu) ?? []);
  const shorter = Math.min(ours.length, theirs.length);
  let head = 0;
  let tail = 0;
  while (head < shorter && ours[head] === theirs[head]) head += 1;
  while (head + tail < shorter && ours.at(-1 - tail) === theirs.at(-1 - tail)) tail += 1;
  const end = ours.length - tail;
  const [before, changed, after] = [ours.slice(0, head), ours.slice(head, end), ours.slice(end)].map((words) => words.join(""));
  return make("span", { className: side }, before, changed && other !== null ? make("mark", {}, changed) : changed, after);
}
