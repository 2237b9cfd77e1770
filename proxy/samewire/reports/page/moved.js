// In a copy of the report's folder, such as a CI artifact, the commands name the files beside this page.
const isLocalFile = /^file:\/\/\/(?!\w:)/.test(location.href); // a shell cannot use a path with a drive letter
for (const [word, original, fromPage] of isLocalFile ? data.beside : []) {
  const here = decodeURIComponent(location.pathname).replace(/[^/]*$/, "") + fromPage;
  if (here === original) continue;
  const moved = (command) => command.replaceAll(` ${word} `, () => ` '${here.replaceAll("'", "'\\''")}' `);
  for (const each of document.querySelectorAll(".command pre, .learn pre, .rerun code")) each.textContent = moved(each.textContent);
  data.accept = data.accept.map(moved);
  data.inspect = data.inspect.map(([side, command]) => [side, moved(command)]);
  byId("kept")?.replaceChildren("This report was moved, so its commands name the files beside it. Run them in your copy of the project.");
}
