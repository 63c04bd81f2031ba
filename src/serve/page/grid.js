// The header, and the grid of tiles. Lengths are in CSS pixels.

const GAP = 10, CAPTION = 64, NARROWEST = 260;

const grid = $("main");
const tiles = new Map(); // by ring name
const server = { heardAt: null, problem: "", locked: false, host: "", directory: "", omitted: 0 };

// Chooses the columns that give the largest 16:9 pictures with every tile in view, if they fit.
function layOut(number) {
  const width = grid.clientWidth - GAP, height = grid.clientHeight;
  const most = Math.max(1, Math.floor(width / (NARROWEST + GAP)));
  const natural = (columns) => (width / columns - GAP) * 9 / 16;
  const room = (columns) => height / Math.ceil(number / columns) - GAP - CAPTION;
  const size = (columns) => Math.min(natural(columns), room(columns));
  let best = 1;

  for (let columns = 2; columns <= Math.min(most, number); columns++) {
    if (size(columns) > size(best)) best = columns;
  }
  const fits = size(best) >= NARROWEST * 0.4;
  const columns = fits ? best : Math.min(most, number);
  const picture = number === 1 ? room(1) : fits ? size(best) : natural(columns);
  grid.style.setProperty("--columns", columns);
  grid.style.setProperty("--row", `${Math.floor(picture + CAPTION)}px`);
}

function drawHeader() {
  const states = new Map();
  for (const { state } of tiles.values()) states.set(state, (states.get(state) ?? 0) + 1);
  const troubled = [...states].filter(([state]) => ["warn", "bad"].includes(TONES[state]));
  const labels = [...states].sort().map(
    ([state, number]) => element("span", `state ${TONES[state] ?? "quiet"}`, `${number} ${state}`));
  if (server.omitted) labels.push(element("span", "state warn", `${server.omitted} more not shown`));

  $("#summary").replaceChildren(...labels);
  setText($("#host"), server.host);
  const since = server.heardAt ? ` Nothing here is newer than ${server.heardAt.toLocaleTimeString()}.` : "";
  show($("#alert"), server.problem && `${server.problem}${since} Trying again.`);
  document.body.classList.toggle("lost", Boolean(server.problem));
  document.body.classList.toggle("locked", server.locked);
  const news = server.locked ? ["Log in"] : server.problem ? ["No server"]
    : troubled.map(([state, number]) => `${number} ${state}`);
  document.title = [...news, `gpuring ${server.host}`].join(" · ");
}

function draw() {
  const all = [...tiles.values()];
  const chosen = all.find((tile) => $(".name", tile.node).hash === location.hash);
  const filter = $("#filter").value.toLowerCase();
  const shown = chosen ? [chosen] : all.filter((tile) => tile.name.toLowerCase().includes(filter));

  drawHeader();
  $("#all").hidden = !chosen || all.length === 1;
  $("#filter").hidden = Boolean(chosen) || (all.length < 2 && !filter);
  show($("#empty"), shown.length || !server.heardAt ? "" : all.length ? "No ring has such a name."
    : `There are no rings in ${server.directory}. They appear here as they start.`);
  grid.classList.toggle("solo", shown.length === 1);
  for (const tile of all) {
    tile.node.hidden = !shown.includes(tile);
    tile.draw(shown.length === 1 && !tile.node.hidden);
  }
  if (shown.length) layOut(shown.length);
}
