// Draws the rows that one step wrote, as tables.py has laid them out.
const LEGEND = "\u2260 marks a difference, and an underline what an update changed. Other values that are not the same, such as fresh ids and times, were explained.";

function drawTables(tables) {
  const parts = tables.map(([place, columns, rows, leftOut]) => {
    const heads = make("tr", {}, ...["row", "side", ...columns].map((name) => make("th", { scope: "col" }, name)));
    const table = make("table", {}, make("thead", {}, heads), ...rows.map((row) => drawChange(row, columns.length)));
    const part = make("details", { className: "part", open: true }, make("summary", {}, "Rows of ", make("code", {}, place)));
    part.append(make("div", { className: "rows", tabIndex: 0 }, table));
    if (leftOut) part.append(make("p", { className: "quiet" }, `... and ${leftOut} more, which samewire inspect shows.`));
    return part;
  });
  return parts.length ? [make("div", { className: "tables" }, ...parts, make("p", { className: "quiet legend" }, LEGEND))] : [];
}

function drawChange([change, differs, lines], width) {
  const drawn = Object.entries(lines).map(([side, cells]) => {
    const values = cells.map(([text, isWritten, isDifferent]) => make("td", {}, make(isDifferent ? "mark" : "div", { className: isWritten ? "written" : "" }, text)));
    if (!cells.length) values.push(make("td", { colSpan: width }, make(differs ? "mark" : "div", {}, `not ${change}`)));
    return make("tr", { className: side }, make("th", { scope: "row" }, side), ...values);
  });
  drawn[0].prepend(make("th", { scope: "rowgroup", rowSpan: drawn.length }, change));
  return make("tbody", { className: differs ? "differs" : "" }, ...drawn);
}

// Under a difference in rows, the tables come before the request, and its own is the first. Says whether there is one.
function seekTable(exchange) {
  const place = `${exchange.closest("article").querySelector("h3 code")?.textContent}.`;
  const isOwn = (name) => [".", "["].some((next) => place.startsWith(name.textContent + next));
  const part = [...exchange.querySelectorAll(".tables summary code")].find(isOwn)?.closest(".part");
  if (!part) return false;
  part.classList.add("sought");
  part.parentElement.prepend(part);
  exchange.querySelector(".parts").prepend(part.parentElement);
  return true;
}

function tableTexts(tables) {
  return tables.flatMap(([place, , rows]) => [place, ...rows.flatMap(([, , lines]) => Object.values(lines).flat().map(([text]) => text))]);
}
