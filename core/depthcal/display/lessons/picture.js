// A lesson's one picture, as a list of marks. A mark that keeps its key glides to its new place.

const WIDTH = 420;
const HEIGHT = 360;
const PLOT = { left: 46, right: 400, top: 40, bottom: 310 };

// From a share of an axis to a position in the picture.
const plotX = (share) => PLOT.left + share * (PLOT.right - PLOT.left);
const plotY = (share) => PLOT.bottom - share * (PLOT.bottom - PLOT.top);

const placedAt = (x, y) => `transform: translate(${x}px, ${y}px)`;

// Each kind of mark takes a key, its classes in lessons.css, and its geometry.
const dot = (key, look, x, y, r) => ({ key, tag: "circle", class: look, style: placedAt(x, y), r });
const label = (key, look, x, y, text) => ({ key, tag: "text", class: look, style: placedAt(x, y), text });
const line = (key, look, points) => ({ key, tag: "path", class: look, d: `M${points.join("L")}` });

function box(key, look, [x1, y1], [x2, y2]) {
  const [width, height] = [Math.abs(x2 - x1), Math.abs(y2 - y1)];
  return { key, tag: "rect", class: look, x: Math.min(x1, x2), y: Math.min(y1, y2), width, height };
}

const QUARTERS = [0, 0.25, 0.5, 0.75, 1];

/** The upright axis, from 0 to 100%. */
function rateAxis(title) {
  return [
    label("y title", "title", 0, 12, title),
    QUARTERS.map((rate) => [
      line(`y grid ${rate}`, "grid", [
        [PLOT.left, plotY(rate)],
        [PLOT.right, plotY(rate)],
      ]),
      label(`y tick ${rate}`, "tick end", PLOT.left - 7, plotY(rate), percent(rate)),
    ]),
  ];
}

/** The level axis. Each tick is [its share of the axis, its text]. */
function bottomAxis(title, ticks = QUARTERS.map((rate) => [rate, percent(rate)])) {
  return [
    line("x axis", "axis", [
      [PLOT.left, PLOT.bottom],
      [PLOT.right, PLOT.bottom],
    ]),
    ticks.map(([share, text]) =>
      label(`x tick ${text}`, "tick middle", plotX(share), PLOT.bottom + 17, text),
    ),
    label("x title", "title middle", plotX(0.5), PLOT.bottom + 40, title),
  ];
}

class Picture {
  constructor() {
    this.element = Picture.create("svg");
    this.element.setAttribute("role", "img");
    this.nodes = new Map();
  }

  static create(tag) {
    return document.createElementNS("http://www.w3.org/2000/svg", tag);
  }

  /** Show these marks, in this order. `description` says it in words, for a screen reader. */
  draw({ marks, description, height = HEIGHT }) {
    this.element.setAttribute("viewBox", `0 0 ${WIDTH} ${height}`);
    this.element.setAttribute("aria-label", description);
    this.element.classList.toggle("tall", height > HEIGHT);
    const wanted = new Map(
      marks
        .flat(Infinity)
        .filter(Boolean)
        .map((mark) => [mark.key, mark]),
    );
    for (const [key, node] of this.nodes) {
      if (!wanted.has(key)) {
        node.remove();
        this.nodes.delete(key);
      }
    }
    let next = this.element.firstChild;
    for (const { key, tag, text = "", ...attributes } of wanted.values()) {
      if (!this.nodes.has(key)) this.nodes.set(key, Picture.create(tag));
      const node = this.nodes.get(key);
      for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
      node.textContent = text;
      if (node === next)
        next = node.nextSibling; // moving a node would cut its glide short
      else this.element.insertBefore(node, next);
    }
  }
}
