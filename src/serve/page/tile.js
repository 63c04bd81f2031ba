// One ring's tile.

const STALE_AFTER = 2500;
const ORIGIN_GONE_AFTER = 15e3;
// The least that the top of each chart stands for, so that noise looks flat.
const CHARTS = { rate: 1, latency: 5, drops: 1 };
const TONES = {
  streaming: "good", "held up": "bad", unreachable: "bad", retrying: "warn", connecting: "warn",
};

const watcher = new IntersectionObserver((entries) => {
  for (const entry of entries) entry.target.tile.inView = entry.isIntersecting;
});

class Tile {
  ring = null;
  goneAt = null;
  inView = false;
  note = {}; // what the server last said of the picture
  stamp = 0; // of the picture that came last
  pictures = new Map(); // by the name of their origin's ring, which is "" for this ring's own
  turn = 0; // how many have come
  minute = new Minute();
  hadBoxes = false; // which the newest frame may yet have to get from a stage

  constructor(name) {
    this.name = name;
    this.node = $("#tile").content.firstElementChild.cloneNode(true);
    this.node.tile = this;
    for (const place of this.node.querySelectorAll(".figures p:not(.audience), .minute dd")) {
      place.append($("#chart").content.cloneNode(true));
    }
    Object.assign($(".name", this.node),
      { textContent: name, title: name, href: `#${encodeURIComponent(name)}` });
    watcher.observe(this.node);
  }

  get state() {
    if (this.goneAt) return "gone";
    return this.ring.error ? "unreachable" : this.ring.state;
  }

  get hasPictures() {
    return !this.goneAt && (this.ring.newest?.content === "image" || this.hadBoxes);
  }

  get captureDelay() {
    return this.ring.rate && "capture_delay_ns" in this.note ? this.note.capture_delay_ns / 1e6 : null;
  }

  get side() {
    const whole = Math.ceil(0.85 * devicePixelRatio * $(".view", this.node).clientWidth);
    return Math.max(0, ...[...this.pictures.values()].map((picture) => picture.side)) || whole;
  }

  takeState(ring) {
    Object.assign(this, { ring, goneAt: null });
    this.hadBoxes ||= Boolean(ring.newest?.parts?.some((part) => part.name === "boxes"));
    this.minute.add(ring, this.captureDelay);
  }

  async takePicture(note, jpeg) {
    this.note = note;
    if (note.bytes) {
      const bitmap = await createImageBitmap(jpeg);
      this.pictureOf(note.origin).draw(note, bitmap);
      bitmap.close();
      this.stamp = note.stamp;
    }
    this.drawView();
  }

  // Origins take turns, so an old picture may only be waiting for its own.
  hasMissedTurns(picture) {
    return this.turn - picture.turn > 3 * this.pictures.size;
  }

  // Makes it if need be, and clears away those of origins that have gone.
  pictureOf(origin) {
    const { pictures } = this, place = $(".pictures", this.node);

    if (!pictures.has(origin)) pictures.set(origin, new Picture(origin));
    for (const [name, picture] of pictures) {
      const isGone = this.hasMissedTurns(picture) && picture.age > ORIGIN_GONE_AFTER;
      if (name !== origin && (isGone || !name || !origin)) pictures.delete(name);
    }
    const nodes = [...pictures.keys()].sort(byName).map((name) => pictures.get(name).node);
    if (nodes.length !== place.children.length || nodes.some((node) => !node.isConnected)) {
      place.replaceChildren(...nodes);
      place.style.setProperty("--across", Math.ceil(Math.sqrt(nodes.length)));
    }
    return Object.assign(pictures.get(origin), { turn: ++this.turn });
  }

  drawView() {
    const { ring, note } = this;
    const pictures = [...this.pictures.values()];
    const pictured = pictures.length > 0 && (!ring.newest || ring.newest.content === "image" || this.hadBoxes);
    const age = Math.min(...pictures.map((picture) => picture.age));
    const problem = ring.producers ? note.problem : "";
    const reason = problem ? `: ${problem}` : "";
    let blank = "", badge = "";

    if (pictured && age > STALE_AFTER) badge = `Picture is ${duration(Math.round(age / 1e3) * 1e3)} old${reason}`;
    else if (pictured && note.damaged) badge = "Damaged frame";
    else if (pictured) badge = capital((!this.pictures.has("") && problem)
      || (pictures.map((picture) => picture.note.boxes_problem).find(Boolean) ?? ""));
    else if (!ring.newest) blank = ring.error ? "" : "No frame yet";
    else blank = content(ring.newest) + (this.hasPictures && reason ? `\nNo preview${reason}` : "");
    $(".pictures", this.node).hidden = !pictured;
    for (const picture of pictures) {
      const isOld = picture.age > STALE_AFTER && (age > STALE_AFTER || this.hasMissedTurns(picture));
      picture.node.classList.toggle("stale", isOld);
      picture.placeCaptions();
    }
    show($(".blank", this.node), blank);
    show($(".badge", this.node), badge);
  }

  drawMinute(known, solo) {
    const { node, minute } = this;
    const { rate, latency } = known ? minute.samples.at(-1) : {};
    const drops = minute.values("drops").reduce((sum, number) => sum + number, 0);
    const range = (key, text) => {
      const values = minute.values(key);
      return values.length ? [...new Set([Math.min(...values), Math.max(...values)].map(text))].join(" to ") : "–";
    };

    setText($(".rate", node), known ? fps(rate) : "–");
    setText($(".latency", node), known && latency !== null ? duration(latency) : "–");
    setText($(".drops", node), known ? drops.toLocaleString("en") : "–");
    setText($(".drops-word", node), drops === 1 ? "drop" : "drops");
    setText($(".rates", node), `${range("rate", fps)} fps`);
    setText($(".latencies", node), range("latency", duration));
    setText($(".all-drops", node), count(drops, "frame"));
    const charts = node.querySelectorAll(solo ? ".minute .chart" : ".figures .chart");
    Object.entries(CHARTS).forEach(([key, least], index) => minute.draw(charts[index], key, least));
    charts[2].classList.toggle("warn", drops > 0);
  }

  draw(solo) {
    const { ring, node, state } = this;
    const tone = TONES[state] ?? "quiet";
    const known = !ring.error && !this.goneAt;

    node.className = `tile ${tone}`;
    $(".state", node).className = `state ${tone}`;
    setText($(".state", node), state);
    setText($(".readers", node), known ? String(ring.consumers) : "–");
    setText($(".readers-word", node), ring.consumers === 1 ? "reader" : "readers");
    show($(".trouble", node), this.goneAt ? "" : trouble(ring));
    this.drawMinute(known, solo);
    this.drawView();
    // Redrawing would take away what someone is selecting, such as a pid.
    if (solo && getSelection().isCollapsed) this.drawDetails();
  }

  drawDetails() {
    $(".facts", this.node).replaceChildren(
      ...details(this.ring, this.captureDelay).flatMap(([heading, tone, facts]) => [
        element("h3", tone, heading),
        element("dl", "", ...facts.filter(Boolean).flatMap(
          ([term, fact]) => [element("dt", "", term), element("dd", "", fact)])),
      ]));
  }
}
