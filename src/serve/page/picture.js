// One picture of a tile, with its boxes. A ring of results has one for each ring of their origins.

// The same label has the same colour everywhere, and neighbouring numbers are far apart.
function colourOf(label) {
  const number = [...label].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 1);
  return `hsl(${number * 137.508 % 360} 95% 62%)`;
}

function drawBoxes(context, boxes, unit) {
  const { width, height } = context.canvas;
  const roomy = width > 200 * unit;

  context.lineWidth = (roomy ? 2 : 1) * unit;
  for (const [left, top, right, bottom, , label] of boxes) {
    context.strokeStyle = colourOf(label);
    context.strokeRect(left * width, top * height, (right - left) * width, (bottom - top) * height);
  }
  context.font = `${12 * unit}px system-ui, sans-serif`;
  context.textBaseline = "middle";
  for (const [left, top, , , score, label] of roomy ? boxes : []) {
    const text = `${label} ${score?.toFixed(2) ?? ""}`.trim();
    if (!text) continue;
    const across = context.measureText(text).width + 8 * unit, down = 16 * unit;
    const x = Math.max(0, Math.min(left * width - unit, width - across));
    const y = Math.max(0, top * height - down);
    context.fillStyle = colourOf(label);
    context.fillRect(x, y, across, down);
    context.fillStyle = "#000";
    context.fillText(text, x + 4 * unit, y + down / 2 + unit);
  }
}

class Picture {
  note = {}; // what came with it
  turn = 0; // its tile's, when it came
  publishedAt = null; // by performance.now()

  constructor(origin) {
    this.origin = origin;
    this.node = $("#picture").content.firstElementChild.cloneNode(true);
    this.canvas = $("canvas", this.node);
    show($(".origin", this.node), origin);
  }

  get age() {
    return performance.now() - this.publishedAt;
  }

  // The screen's pixels for each pixel of something that is fitted in.
  magnification({ width, height }) {
    return devicePixelRatio * Math.min(this.node.clientWidth / width, this.node.clientHeight / height);
  }

  // The longer side that it has on the screen, near enough.
  get side() {
    return Math.ceil(0.85 * this.magnification(this.canvas) * Math.max(this.canvas.width, this.canvas.height));
  }

  // In the corners of the picture, which may not fill its place.
  placeCaptions() {
    const { canvas, node } = this;
    if (!this.origin && !this.note.scale) return;
    const scale = this.magnification(canvas) / devicePixelRatio;
    node.style.setProperty("--beside", `${(node.clientWidth - canvas.width * scale) / 2}px`);
    node.style.setProperty("--below", `${(node.clientHeight - canvas.height * scale) / 2}px`);
  }

  draw(note, bitmap) {
    const { canvas, node } = this;
    const boxes = note.boxes ?? [];
    const scale = boxes.length && this.magnification(bitmap) || 1; // so that lines and letters are sharp
    const context = canvas.getContext("2d");

    this.note = note;
    this.publishedAt = performance.now() - note.age_ns / 1e6;
    canvas.width = Math.max(1, Math.round(bitmap.width * scale));
    canvas.height = Math.max(1, Math.round(bitmap.height * scale));
    context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
    drawBoxes(context, boxes, devicePixelRatio);
    const labels = [...new Set(boxes.map((box) => box[5]).filter(Boolean))].join(", ");
    canvas.ariaLabel = `The newest picture${note.boxes ? `. Boxes: ${boxes.length}. ${labels}` : ""}`;
    $(".scale", node).hidden = !note.scale;
    setText($(".low", node), note.scale?.[0].toLocaleString("en") ?? "");
    setText($(".high", node), note.scale?.[1].toLocaleString("en") ?? "");
  }
}
