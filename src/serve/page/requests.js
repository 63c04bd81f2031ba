// Asking the server.
//
// Two loops of short requests serve any number of rings. A stream would keep one of the six
// connections that a browser allows to a host, for all its tabs together.

const STATE_PERIOD = 1000;
const PICTURE_PERIOD = 67;
const PICTURES_A_SECOND = 160; // over all the tiles in view
const TIMEOUT = 4000;
const GONE_FOR = 3000; // a tile outlives its ring, so that a restart does not shuffle the grid

class Refused extends Error {}

async function get(path, secret = savedToken()) {
  // Without any user name and password of the page's address, which fetch() refuses.
  const address = new URL(path, location.origin + location.pathname);
  const headers = { "Gpuring-Token": /^[!-~]+$/.test(secret) ? secret : "none" };
  const response = await fetch(address, { headers, signal: AbortSignal.timeout(TIMEOUT) });
  if (response.status === 401) throw new Refused();
  if (!response.ok) throw new Error(`The server says: ${capital((await response.text()).trim())}`);
  return response;
}

const explain = (error) => error.name === "Error" ? error.message : "The server does not answer.";

function addTile(name) {
  const tile = new Tile(name);
  grid.insertBefore(tile.node, [...grid.children].find((node) => byName(node.tile.name, name) > 0));
  tiles.set(name, tile);
  return tile;
}

async function fetchRings() {
  try {
    const { rings, ...facts } = await (await get("rings")).json();
    const names = new Set(rings.map((ring) => ring.name));
    Object.assign(server, facts, { heardAt: new Date(), problem: "", locked: false });
    for (const ring of rings) (tiles.get(ring.name) ?? addTile(ring.name)).takeState(ring);
    for (const tile of tiles.values()) {
      if (names.has(tile.name) || performance.now() - (tile.goneAt ??= performance.now()) < GONE_FOR) continue;
      watcher.unobserve(tile.node);
      tile.node.remove();
      tiles.delete(tile.name);
    }
  } catch (error) {
    server.locked = error instanceof Refused;
    server.problem = server.locked ? "" : explain(error);
  }
  draw();
  return STATE_PERIOD;
}

async function fetchPictures() {
  const wanted = [...tiles.values()].filter((tile) => tile.inView && tile.hasPictures);
  if (!wanted.length || server.problem || server.locked) return PICTURE_PERIOD;
  try {
    const wishes = wanted.map((tile) => `${tile.ring.id}.${tile.side}.${tile.stamp}`);
    const body = new Uint8Array(await (await get(`previews?want=${wishes}`)).arrayBuffer());
    let offset = body.indexOf(10) + 1;
    const notes = JSON.parse(new TextDecoder().decode(body.subarray(0, offset)));
    await Promise.all(notes.map((note) => {
      const jpeg = new Blob([body.subarray(offset, offset += note.bytes)], { type: "image/jpeg" });
      return tiles.get(note.name)?.takePicture(note, jpeg);
    }));
  } catch {
    return STATE_PERIOD; // The pictures show their age, and fetchRings() reports a lost server.
  }
  return Math.min(STATE_PERIOD, Math.max(PICTURE_PERIOD, 1e3 * wanted.length / PICTURES_A_SECOND));
}

// Each step gives its period. A hidden tab asks for nothing, so that it costs the rings nothing.
async function repeat(step) {
  for (;;) {
    while (document.hidden) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
      draw();
    }
    const began = performance.now();
    const period = await step();
    await new Promise((resolve) => setTimeout(resolve, began + period - performance.now()));
  }
}
