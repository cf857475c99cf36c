// Draws the papers' two diagrams and their claims as SVG, from what diagrams.py and forest.py give.
// Texts enter the page only as text nodes and attribute values.

const WIDE = 1240; // units across a diagram
const NARROW = 360; // the same on a phone
const LEAST_WIDE = 820; // pixels; with fewer, the narrow layout is drawn
const SLIDE_FONT = "Helvetica, Arial, sans-serif"; // of a download, and so what text must fit in
const MENU_HEIGHT = 64; // pixels at the top of the window that may cover a note
const STEP_TIME = 900; // milliseconds for each word while it plays

// Drawing

/** An element from "tag.class.class", its attributes and listeners, and its children. */
function make(create, name, attributes, children) {
  const [tag, ...classes] = name.split(".");
  const element = create(tag);
  for (const style of classes.filter(Boolean)) element.classList.add(style);
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value != null) element.setAttribute(key, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

const html = (name, attributes, ...children) => make((tag) => document.createElement(tag), name, attributes, children);
const svg = (name, attributes, ...children) =>
  make((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), name, attributes, children);
const text = (style, x, y, ...content) => svg(`text.${style}`, { x, y }, content);
const rect = (style, x, y, width, height, rx = 0) => svg(`rect.${style}`, { x, y, width, height, rx });
const moved = (x, y, ...children) => svg("g", { transform: `translate(${x} ${y})` }, children);
const percent = (share) => `${(100 * share).toFixed(share < 0.0995 || share > 0.9905 ? 1 : 0)}%`;
const signed = (value, digits) => `${value.toFixed(digits) < 0 ? "−" : "+"}${Math.abs(value).toFixed(digits)}`;

const ruler = document.createElement("canvas").getContext("2d");

function widthOf(words, size, weight = 400) {
  ruler.font = `${weight} ${size}px ${SLIDE_FONT}`;
  return ruler.measureText(words).width;
}

function clipped(words, width, size) {
  let shown = words;
  while (shown.length > 1 && widthOf(shown, size) > width) shown = `${shown.slice(0, -2)}…`;
  return shown;
}

/** SVG does not wrap text. What is left after the last line is cut off. */
function wrapped(words, width, size, mostLines = Infinity) {
  const lines = [""];
  for (const word of words.split(/\s+/)) {
    const longer = `${lines.at(-1)} ${word}`.trim();
    if (lines.at(-1) && widthOf(longer, size) > width && lines.length < mostLines) lines.push(word);
    else lines[lines.length - 1] = longer;
    if (lines.at(-1).length > 200) break;
  }
  return lines.map((line) => clipped(line, width, size));
}

const paragraph = (style, x, y, lines, leading = 15) => lines.map((line, n) => text(style, x, y + n * leading, line));

/** A vector as a grid of cells. A positive value has the box's color, and a negative one is gray. */
function vectorGrid(x, y, width, height, columns, count) {
  const cellWidth = width / columns;
  const cellHeight = height / Math.ceil(count / columns);
  const cells = Array.from({ length: count }, (_, n) =>
    rect("cell", x + (n % columns) * cellWidth, y + Math.floor(n / columns) * cellHeight, cellWidth - 1.5, cellHeight - 1.5, 2),
  );
  const show = (values) => {
    const largest = Math.max(...values.map(Math.abs), 1e-9);
    cells.forEach((cell, n) => {
      cell.classList.toggle("negative", values[n] < 0);
      cell.style.opacity = 0.1 + (0.9 * Math.abs(values[n] ?? 0)) / largest;
    });
    return cells;
  };
  return { cells, show };
}

const picture = (href, x, y, width, height, fit = "xMidYMid slice") =>
  svg("image", { href, x, y, width, height, preserveAspectRatio: fit });

const OUTWARD = { left: [-1, 0], right: [1, 0], top: [0, -1], bottom: [0, 1] };

/** A point on a side of the box [x, y, width, height], `along` it from 0 to 1, with its direction. */
function port([x, y, width, height], side, along = 0.5) {
  const [dx, dy] = OUTWARD[side];
  return { x: x + width * (dx ? (1 + dx) / 2 : along), y: y + height * (dy ? (1 + dy) / 2 : along), dx, dy };
}

/** The curve from one port to another, and its middle. */
function curve(from, to) {
  const reach = (end) => Math.abs(end.dx ? to.x - from.x : to.y - from.y) / 2;
  const handle = (end) => [end.x + end.dx * reach(end), end.y + end.dy * reach(end)];
  const first = handle(from);
  const second = handle(to);
  const middle = [(from.x + 3 * first[0] + 3 * second[0] + to.x) / 8, (from.y + 3 * first[1] + 3 * second[1] + to.y) / 8];
  return { d: `M${from.x},${from.y} C${first} ${second} ${to.x},${to.y}`, middle };
}

function arrowhead({ x, y, dx, dy }, size = 6) {
  const backX = x + dx * size;
  const backY = y + dy * size;
  const sideX = dy * size * 0.62;
  const sideY = dx * size * 0.62;
  return svg("path.head", { d: `M${x},${y} L${backX + sideX},${backY + sideY} L${backX - sideX},${backY - sideY}Z` });
}

const arrow = (style, from, to) => svg(`g.${style}`, null, svg("path.wire", { d: curve(from, to).d }), arrowhead(to, 5));

/** "h_t" is written with a subscript, up to the next space or closing mark. */
const subscripted = (formula) => formula.split(/_([\w−]+)/).map((part, n) => (n % 2 ? html("sub", null, part) : part));

// What every figure has: a frame that follows the page's width, notes on pointing, and a download.

const INLINED = [
  "fill", "fill-opacity", "stroke", "stroke-opacity", "stroke-width", "stroke-dasharray", "stroke-linecap", "opacity",
  "font-size", "font-weight", "font-style", "text-anchor",
];

class Figure {
  constructor(parent) {
    this.canvas = html("div.canvas");
    this.note = html("div.note", { role: "tooltip", id: "note", hidden: "" });
    this.toolbar = html("div.toolbar");
    this.root = html("div.figure", { onkeydown: (event) => event.key === "Escape" && this.explain() });
    this.root.append(this.canvas, this.toolbar, this.note);
    parent.append(this.root);
    new ResizeObserver(() => this.data && this.drawnFor !== this.size() && this.redraw()).observe(this.root);
  }

  /** The width to draw for, in the SVG's own units. */
  size() {
    return this.root.clientWidth < LEAST_WIDE ? NARROW : WIDE;
  }

  update(data) {
    const content = JSON.stringify(data);
    if (content === this.content) return;
    this.content = content;
    this.data = data;
    this.reset?.();
    const download = html("button.download", { onclick: () => this.download() }, "Download SVG");
    this.toolbar.replaceChildren(this.controls?.() ?? "", html("span.hint", null, this.hint), download);
    this.redraw();
  }

  redraw() {
    const focused = this.root.getRootNode().activeElement?.dataset.key;
    this.drawnFor = this.size();
    this.root.classList.toggle("narrow", this.drawnFor === NARROW);
    const { parts, width, height } = this.draw(this.drawnFor);
    const frame = { viewBox: `-4 -4 ${width + 8} ${height + 8}`, role: "group", "aria-label": this.data.title };
    this.picture = svg("svg", frame, parts);
    if (width > this.drawnFor) this.picture.style.width = `${(100 * width) / this.drawnFor}%`; // it scrolls, and text keeps its size
    this.canvas.replaceChildren(this.picture);
    this.explain();
    this.drawn?.();
    if (focused) this.root.querySelector(`[data-key="${focused}"]`)?.focus({ preventScroll: true });
  }

  /** Makes a part of the picture show a note, and light up all that is joined to `name`. */
  explained(element, name, note) {
    const show = () => this.explain(element, name, note());
    for (const event of ["pointerenter", "focus", "click"]) element.addEventListener(event, show);
    element.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && this.explain());
    element.addEventListener("blur", () => this.explain());
    element.setAttribute("aria-describedby", "note");
    return element;
  }

  /** With no element, it hides the note. */
  explain(element, name, note) {
    for (const part of this.picture.querySelectorAll("[data-joins]")) {
      part.classList.toggle("lit", part.dataset.joins.split(" ").includes(name));
    }
    this.note.hidden = !element;
    if (!element) return;
    const equation = note.equation && html("code", null, subscripted(note.equation));
    this.note.replaceChildren(...[html("b", null, note.title), equation, html("p", null, note.sentence)].filter(Boolean));
    const frame = this.root.getBoundingClientRect();
    const box = element.getBoundingClientRect();
    const left = box.left + box.width / 2 - frame.left - this.note.offsetWidth / 2;
    const fitsBelow = box.bottom + this.note.offsetHeight + 8 < window.innerHeight;
    const fitsAbove = box.top - this.note.offsetHeight > MENU_HEIGHT;
    const goesBelow = this.notesAbove ? !fitsAbove : fitsBelow;
    this.note.style.left = `${Math.max(0, Math.min(left, frame.width - this.note.offsetWidth))}px`;
    this.note.style.top = `${(goesBelow ? box.bottom + 6 : box.top - this.note.offsetHeight - 6) - frame.top}px`;
  }

  /** A switch inside the picture, around its middle. */
  toggle(key, label, isOn, x, y, flip) {
    const onkeydown = (event) => [" ", "Enter"].includes(event.key) && (event.preventDefault(), flip());
    const attributes = { role: "switch", "aria-checked": isOn, "aria-label": label, tabindex: 0, "data-key": key };
    return svg(
      "g.switch",
      { ...attributes, transform: `translate(${x} ${y})`, onclick: flip, onkeydown },
      rect("target", -26, -20, 52, 40),
      rect("track", -19, -11, 38, 22, 11),
      svg("circle.knob", { cx: isOn ? 8 : -8, r: 8 }),
    );
  }

  /** Dark on white, with every style written out: programs for slides read no style sheet. */
  download() {
    this.explain();
    this.root.classList.add("for-slide");
    const copy = this.picture.cloneNode(true);
    const copies = copy.querySelectorAll("*");
    this.picture.querySelectorAll("*").forEach((part, n) => {
      const style = getComputedStyle(part);
      const inherited = getComputedStyle(part.parentNode);
      for (const name of copies[n].getAttributeNames()) {
        if (/^(class|style|role|tabindex|aria-|data-)/.test(name)) copies[n].removeAttribute(name);
      }
      if (part.matches("a")) copies[n].removeAttribute("href");
      for (const name of INLINED) {
        const value = style.getPropertyValue(name);
        const usual = name === "opacity" ? "1" : part.parentNode === this.picture ? null : inherited.getPropertyValue(name);
        if (value !== usual) copies[n].setAttribute(name, value);
      }
    });
    this.root.classList.remove("for-slide");
    const { x, y, width, height } = this.picture.viewBox.baseVal;
    const frame = { viewBox: `${x - 12} ${y - 12} ${width + 24} ${height + 24}`, width: width + 24, height: height + 24 };
    const paper = svg("rect", { x: x - 12, y: y - 12, width: width + 24, height: height + 24, fill: "#fff" });
    const file = svg("svg", { ...frame, "font-family": SLIDE_FONT }, svg("title", null, this.data.title), paper, [...copy.children]);
    const url = URL.createObjectURL(new Blob([new XMLSerializer().serializeToString(file)], { type: "image/svg+xml" }));
    html("a", { href: url, download: `${this.data.name}.svg` }).click();
    setTimeout(() => URL.revokeObjectURL(url), 60_000);
  }
}

// The retrieval paper's model

// Each box is [x, y, width, height]. A ribbon is [from, side, along, to, side, along, label].
const LAYOUTS = {
  photo: {
    [WIDE]: {
      boxes: {
        input: [0, 26, 145, 176], encoder: [200, 26, 150, 176], level1: [445, 26, 145, 176],
        level2: [680, 26, 150, 176], lstm: [925, 26, 130, 176], word: [1095, 26, 145, 176],
        memory: [0, 246, 250, 118], neighbor: [295, 246, 340, 118], retrieved: [680, 246, 125, 118],
        cell: [925, 246, 130, 118], score: [1095, 246, 145, 118],
      },
      ribbons: [
        ["input", "right", 0.5, "encoder", "left", 0.5],
        ["encoder", "right", 0.5, "level1", "left", 0.5, "49 regions v"],
        ["encoder", "bottom", 0.5, "memory", "top", 0.7, "key"],
        ["memory", "right", 0.5, "neighbor", "left", 0.5],
        ["neighbor", "right", 0.5, "retrieved", "left", 0.5, "y"],
        ["level1", "right", 0.5, "level2", "left", 0.5, "context c"],
        ["retrieved", "top", 0.6, "level2", "bottom", 0.5],
        ["retrieved", "right", 0.5, "cell", "left", 0.5],
        ["cell", "top", 0.5, "lstm", "bottom", 0.5],
        ["level2", "right", 0.5, "lstm", "left", 0.5, "their mix"],
        ["lstm", "right", 0.5, "word", "left", 0.5],
      ],
      labels: { multiLevel: [-30, 4, "end"], initialMemory: [0, -22, "middle"] },
      query: ["lstm", "level2", "level1"],
    },
    [NARROW]: {
      boxes: {
        input: [0, 0, 150, 160], encoder: [200, 0, 160, 160], level1: [0, 200, 150, 160], memory: [200, 200, 160, 160],
        neighbor: [70, 390, 290, 128], level2: [0, 550, 140, 160], retrieved: [235, 550, 125, 160],
        lstm: [0, 770, 140, 140], cell: [220, 770, 140, 140], word: [0, 940, 170, 160], score: [190, 940, 170, 160],
      },
      ribbons: [
        ["input", "right", 0.5, "encoder", "left", 0.5],
        ["encoder", "bottom", 0.2, "level1", "top", 0.7],
        ["encoder", "bottom", 0.7, "memory", "top", 0.7, "key"],
        ["memory", "bottom", 0.6, "neighbor", "top", 0.78],
        ["neighbor", "bottom", 0.78, "retrieved", "top", 0.5],
        ["level1", "bottom", 0.22, "level2", "top", 0.236],
        ["retrieved", "left", 0.5, "level2", "right", 0.5],
        ["retrieved", "bottom", 0.5, "cell", "top", 0.55],
        ["cell", "left", 0.5, "lstm", "right", 0.5],
        ["level2", "bottom", 0.5, "lstm", "top", 0.5],
        ["lstm", "bottom", 0.5, "word", "top", 0.41],
      ],
      labels: { multiLevel: [0, -38, "middle", true], initialMemory: [-28, 4, "end"] },
    },
  },
  review: {
    [WIDE]: {
      boxes: {
        input: [0, 0, 330, 140], lstm: [420, 0, 130, 140], level1: [630, 0, 165, 140], level2: [880, 0, 150, 140],
        word: [1095, 0, 145, 140], cell: [400, 162, 170, 52], encoder: [0, 236, 120, 128], memory: [155, 236, 175, 128],
        neighbor: [365, 236, 330, 128], retrieved: [740, 236, 125, 128], score: [1095, 236, 145, 128],
      },
      ribbons: [
        ["input", "right", 0.5, "lstm", "left", 0.5, "its words"],
        ["input", "bottom", 0.18, "encoder", "top", 0.5],
        ["encoder", "right", 0.5, "memory", "left", 0.5, "key"],
        ["memory", "right", 0.5, "neighbor", "left", 0.5],
        ["neighbor", "right", 0.5, "retrieved", "left", 0.5, "y"],
        ["retrieved", "top", 0.5, "cell", "right", 0.5],
        ["retrieved", "right", 0.5, "level2", "bottom", 0.5],
        ["cell", "top", 0.5, "lstm", "bottom", 0.5],
        ["lstm", "right", 0.5, "level1", "left", 0.5, "states v"],
        ["level1", "right", 0.5, "level2", "left", 0.5, "context c"],
        ["level2", "right", 0.5, "word", "left", 0.5, "mix"],
      ],
      labels: { multiLevel: [30, 8, "start", true], initialMemory: [0, -20, "middle"] },
    },
    [NARROW]: {
      boxes: {
        input: [0, 0, 205, 140], encoder: [235, 0, 125, 140], memory: [70, 170, 290, 110], neighbor: [70, 310, 290, 128],
        retrieved: [235, 468, 125, 110], cell: [56, 600, 170, 52], lstm: [0, 680, 170, 120], level1: [0, 830, 170, 140],
        level2: [0, 1000, 170, 140], word: [0, 1170, 170, 128], score: [190, 1170, 170, 128],
      },
      ribbons: [
        ["input", "bottom", 0.12, "lstm", "top", 0.145],
        ["input", "right", 0.5, "encoder", "left", 0.5],
        ["encoder", "bottom", 0.5, "memory", "top", 0.78],
        ["memory", "bottom", 0.78, "neighbor", "top", 0.78],
        ["neighbor", "bottom", 0.78, "retrieved", "top", 0.5],
        ["retrieved", "left", 0.5, "cell", "top", 0.4],
        ["retrieved", "bottom", 0.6, "level2", "right", 0.5],
        ["cell", "bottom", 0.4, "lstm", "top", 0.73],
        ["lstm", "bottom", 0.5, "level1", "top", 0.5],
        ["level1", "bottom", 0.5, "level2", "top", 0.5],
        ["level2", "bottom", 0.5, "word", "top", 0.5],
      ],
      labels: { multiLevel: [-4, -38, "end", true], initialMemory: [-14, -20, "middle"] },
    },
  },
};
const PATHS = {
  initialMemory: { title: "Initial memory", reaches: "cell" },
  multiLevel: { title: "Multi-level attention", reaches: "level2" },
};
const RETRIEVED_BOXES = ["memory", "neighbor", "retrieved"];
const INPUT_BOXES = ["input", "encoder", "level1"];
const RIBBON = 10; // the usual width
const FULL_RIBBON = 34; // into level 2, for a share of 1

class RetrievalDiagram extends Figure {
  hint = "Point at a word to go to its step, and at a box for its equation. Switch a path off to load the model that lacks it.";
  paths = { initialMemory: true, multiLevel: true };

  get variant() {
    return this.data.variants.find((variant) => Object.keys(PATHS).every((path) => variant[path] === this.paths[path]));
  }

  reset() {
    this.stop();
    this.step = this.variant.firstShown;
  }

  controls() {
    const button = (label, sign, onclick) => html("button", { "aria-label": label, onclick }, sign);
    const by = (steps) => () => (this.stop(), this.goTo(this.step + steps));
    this.player = html("button.play", { onclick: () => (this.timer ? this.stop() : this.play()) }, "Play");
    this.readout = html("b.readout", { "aria-live": "polite" });
    return html("div.controls", null, button("Previous word", "‹", by(-1)), this.player, button("Next word", "›", by(1)), this.readout);
  }

  play() {
    const last = () => this.step === this.variant.steps.length - 1;
    this.goTo(last() ? 0 : this.step + 1);
    const pause = this.data.reads === "photo" ? STEP_TIME : STEP_TIME / 3;
    this.timer = setInterval(() => (last() ? this.stop() : this.goTo(this.step + 1)), pause);
    this.player.textContent = "Pause";
  }

  stop() {
    this.timer = clearInterval(this.timer);
    if (this.player) this.player.textContent = "Play";
  }

  goTo(step) {
    this.step = Math.max(0, Math.min(step, this.variant.steps.length - 1));
    for (const follow of this.followers) follow(this.variant.steps[this.step]);
    this.readout.textContent = this.variant.steps[this.step].word;
  }

  drawn() {
    this.goTo(this.step);
  }

  draw(width) {
    const layout = LAYOUTS[this.data.reads][width];
    this.followers = []; // each shows its part of the current step
    const strip = this.wordStrip(width);
    const space = layout.query ? 2 : 10; // the query's wires bring their own
    const boxes = Object.entries(layout.boxes);
    const diagram = moved(
      0,
      strip.height + space,
      layout.ribbons.map((ribbon) => this.ribbon(layout.boxes, ribbon)),
      layout.query && this.queryWires(layout),
      boxes.map(([name, box]) => this.box(name, box)),
      Object.keys(PATHS).map((path) => this.pathSwitch(layout, path)),
    );
    const bottom = Math.max(...boxes.map(([, [, y, , height]]) => y + height));
    return { parts: [strip.parts, diagram], width, height: strip.height + space + bottom };
  }

  /** The words, each above its two shares. It is the paper's bar figure, and the way to step. */
  wordStrip(width) {
    const { steps } = this.variant;
    const isCaption = this.data.reads === "photo";
    const size = isCaption && width === WIDE ? 19 : isCaption ? 17 : 13;
    const lineHeight = size + (isCaption ? 24 : 15);
    const left = width === WIDE ? 92 : 0;
    let [x, y] = [left, width === WIDE ? 0 : 22];
    const words = steps.map((step, n) => {
      const label = clipped(step.word, 160, size);
      const wordWidth = Math.max(widthOf(label, size, isCaption ? 600 : 400) + (isCaption ? 18 : 7), isCaption ? 44 : 14);
      if (x + wordWidth > width) [x, y] = [left, y + lineHeight + 2];
      const inner = wordWidth - (isCaption ? 12 : 4);
      const bar = [(wordWidth - inner) / 2, lineHeight - (isCaption ? 12 : 7)];
      const thickness = isCaption ? 7 : 4;
      const share = step.share ?? 0;
      const goHere = () => (this.stop(), this.goTo(n));
      const name = `${step.word}: ${percent(share)} of the attention on the neighbor`;
      const word = svg(
        `g.word.${isCaption ? "large" : ""}`,
        { transform: `translate(${x} ${y})`, role: "option", "aria-label": name, "data-key": `word-${n}`, onpointerenter: goHere, onfocus: goHere, onclick: goHere },
        rect("plate", 0, 0, wordWidth, lineHeight, 6),
        svg("text.middle", { x: wordWidth / 2, y: size + 3, "font-size": size }, label),
        rect("bar.input", ...bar, inner * (1 - share), thickness),
        rect("bar.retrieved", bar[0] + inner * (1 - share), bar[1], inner * share, thickness),
      );
      x += wordWidth + (isCaption ? 2 : 0);
      return word;
    });
    this.followers.push(() =>
      words.forEach((word, n) => {
        word.setAttribute("aria-selected", n === this.step);
        word.setAttribute("tabindex", n === this.step ? 0 : -1);
        word.classList.toggle("later", n > this.step);
      }),
    );
    const onkeydown = (event) => {
      const target = { ArrowLeft: this.step - 1, ArrowRight: this.step + 1, Home: 0, End: words.length - 1 }[event.key];
      if (target == null || event.altKey || event.metaKey) return;
      event.preventDefault();
      words[target]?.focus();
    };
    const title = isCaption ? "It writes" : "It has read";
    const list = svg("g", { role: "listbox", "aria-label": title, "aria-orientation": "horizontal", onkeydown }, words);
    return { parts: [text("title", 0, width === WIDE ? size + 1 : 13, title), list], height: y + lineHeight };
  }

  /** Whether the model that is loaded uses this box. */
  uses(name) {
    if (RETRIEVED_BOXES.includes(name) || (name === "encoder" && this.data.reads === "review")) return this.paths.initialMemory || this.paths.multiLevel;
    return name !== "level2" || this.paths.multiLevel;
  }

  colorOf(name) {
    if (RETRIEVED_BOXES.includes(name) || (name === "cell" && this.paths.initialMemory)) return "retrieved";
    return INPUT_BOXES.includes(name) || (name === "cell" && this.data.reads === "photo") ? "input" : "plain";
  }

  ribbon(boxes, [from, fromSide, fromAlong, to, toSide, toAlong, label]) {
    const start = port(boxes[from], fromSide, fromAlong);
    const end = port(boxes[to], toSide, toAlong);
    const { d, middle } = curve(start, end);
    const path = Object.keys(PATHS).find((name) => from === "retrieved" && to === PATHS[name].reaches);
    const isCut = path ? !this.paths[path] : [from, to].some((name) => name !== "level2" && !this.uses(name));
    const band = svg("path.band", { d, "stroke-width": isCut ? 1.5 : RIBBON });
    if (to === "level2" && !isCut) {
      const share = (step) => (from === "retrieved" ? step.share : 1 - (step.share ?? 0));
      this.followers.push((step) => (band.style.strokeWidth = 1.5 + FULL_RIBBON * share(step)));
    }
    const isLevel = start.dx && end.dx;
    const above = to === "level2" ? 24 : 12;
    const place = isLevel ? [middle[0], middle[1] - above] : [middle[0] + 34, middle[1] + 14];
    return svg(
      `g.ribbon.${this.colorOf(from)}.${isCut ? "cut" : ""}`,
      { "data-joins": `${from} ${to}` },
      band,
      !isCut && [svg("path.flow", { d }), arrowhead(end, 8)],
      label && !(label === "their mix" && !this.paths.multiLevel) && text("small.middle", ...place, label),
    );
  }

  /** The hidden state asks both levels. */
  queryWires({ boxes, query: [from, ...levels] }) {
    const start = port(boxes[from], "top");
    const wires = levels.filter((level) => this.uses(level)).map((level) => {
      const end = port(boxes[level], "top");
      const d = `M${start.x},${start.y} v-10 q0,-8 -8,-8 H${end.x + 8} q-8,0 -8,8 v6`;
      return svg("g.query", { "data-joins": `${from} ${level}` }, svg("path.wire", { d }), arrowhead(end));
    });
    return [wires, text("small", start.x + 8, start.y - 10, "query q, from the last state")];
  }

  pathSwitch({ boxes, ribbons, labels }, path) {
    const { title, reaches } = PATHS[path];
    const [from, fromSide, fromAlong, , toSide, toAlong] = ribbons.find((ribbon) => ribbon[0] === "retrieved" && ribbon[3] === reaches);
    const [x, y] = curve(port(boxes[from], fromSide, fromAlong), port(boxes[reaches], toSide, toAlong)).middle;
    const [dx, dy, anchor, inTwoLines] = labels[path];
    const flip = () => {
      this.paths[path] = !this.paths[path];
      this.redraw();
    };
    const lines = inTwoLines ? title.split(" ") : [title];
    return [this.toggle(path, title, this.paths[path], x, y, flip), paragraph(`title.${anchor}`, x + dx, y + dy, lines)];
  }

  box(name, [x, y, width, height]) {
    const note = () => ({ ...this.data.notes[name], ...this.variant.notes[name] });
    const attributes = { transform: `translate(${x} ${y})`, tabindex: 0, role: "img", "aria-label": note().title };
    const box = svg(
      `g.box.${this.colorOf(name)}.${this.uses(name) ? "" : "unused"}`,
      { ...attributes, "data-key": name, "data-joins": name },
      rect("frame", 0, 0, width, height, 10),
      text("title", 10, 19, note().title),
      this[`${name}Box`](width, height),
    );
    return this.explained(box, name, note);
  }

  // What each box holds, given its width and height.

  /** The photo, squashed to a square as the encoder sees it, and where it lies. */
  photo(width, height) {
    const side = Math.min(width - 20, height - 52);
    const left = (width - side) / 2;
    return { image: picture(this.data.input.photo, left, 28, side, side, "none"), left, side };
  }

  inputBox(width, height) {
    const { photo, review } = this.data.input;
    if (photo) return [this.photo(width, height).image, text("small", 10, height - 9, "the input")];
    return paragraph("body", 10, 40, wrapped(review, width - 24, 12.5, Math.floor((height - 34) / 15)));
  }

  vector(width, height, values, caption) {
    const grid = vectorGrid(10, 28, width - 19, height - 52, 8, this.data.shownUnits);
    if (typeof values === "function") this.followers.push((step) => grid.show(values(step)));
    else grid.show(values);
    return [grid.cells, text("small", 10, height - 9, clipped(caption, width - 16, 11.5))];
  }

  encoderBox(width, height) {
    return this.vector(width, height, this.data.encoder.key, this.data.encoder.name);
  }

  memoryBox(width, height) {
    const { dots, neighbor, size } = this.data.memory;
    const place = ([x, y]) => ({ cx: (14 + x * (width - 28)).toFixed(1), cy: (32 + y * (height - 60)).toFixed(1) });
    const cloud = dots.map(place).map(({ cx, cy }) => `M${cx},${cy}h0.01`).join("");
    return [
      svg("path.cloud", { d: cloud }),
      svg("circle.halo", { ...place(neighbor), r: 10 }),
      svg("circle.bar", { ...place(neighbor), r: 4.5 }),
      text("small", 10, height - 9, size),
    ];
  }

  neighborBox(width, height) {
    const { photo, words, label, byModel, distance } = this.data.neighbor;
    const left = photo ? 120 : 10;
    const top = label ? 62 : 48;
    const size = label ? 12.5 : photo ? 14 : 17;
    const leading = size + 4;
    const lines = wrapped(words, width - left - 10, size, Math.floor((height - top + (byModel ? -8 : 6)) / leading));
    return [
      photo && picture(photo, 10, 28, 100, height - 38),
      label && text("strong", 10, 43, label),
      svg(`g.${label ? "quiet" : ""}.${byModel ? "italic" : ""}`, { "font-size": size }, paragraph("", left, top, lines, leading)),
      text("small.end", width - 10, 19, `distance ${distance.toFixed(2)}`),
      byModel && text("small", left, height - 9, clipped(byModel, width - left - 8, 11.5)),
    ];
  }

  retrievedBox(width, height) {
    return this.vector(width, height, this.variant.retrieved ?? [], "r = W f(y)");
  }

  cellBox(width, height) {
    const { cellState, cellFrom } = this.variant;
    if (height > 80) return this.vector(width, height, cellState, cellFrom);
    const grid = vectorGrid(10, 27, width - 19, height - 33, 24, this.data.shownUnits);
    return [grid.show(cellState), text("small.end", width - 10, 19, cellFrom)];
  }

  level1Box(width, height) {
    const { photo } = this.data.input;
    if (!photo) {
      const weighted = (step) => step.level1.map((weight, n) => [this.variant.steps[n].word, weight]);
      return this.ranking(width, height, (step) => weighted(step).sort((a, b) => b[1] - a[1]));
    }
    const { image, left, side } = this.photo(width, height);
    const cell = side / 7;
    const regions = Array.from({ length: 49 }, (_, n) => rect("region", left + (n % 7) * cell, 28 + Math.floor(n / 7) * cell, cell, cell));
    const top = text("small", 10, height - 9);
    this.followers.push(({ level1 }) => {
      const largest = Math.max(...level1);
      regions.forEach((region, n) => (region.style.opacity = (0.9 * level1[n]) / largest));
      top.textContent = `top weight: ${percent(largest)}`;
    });
    return [svg("g.faint", null, image), regions, top];
  }

  level2Box(width, height) {
    if (!this.paths.multiLevel) return paragraph("body", 10, 46, wrapped("Left out: the context c goes straight on.", width - 20, 12.5));
    const floor = height - 26;
    const tallest = floor - 48;
    const sides = [["input", this.data.reads, (step) => 1 - step.share], ["retrieved", "neighbor", (step) => step.share]];
    return sides.map(([color, name, share], n) => {
      const middle = width * (0.29 + 0.42 * n);
      const bar = rect(`bar.${color}`, middle - 19, floor, 38, 0, 3);
      const value = text("strong.middle", middle, floor);
      this.followers.push((step) => {
        const barHeight = Math.max(tallest * share(step), 1);
        bar.setAttribute("y", floor - barHeight);
        bar.setAttribute("height", barHeight);
        value.setAttribute("y", floor - barHeight - 5);
        value.textContent = percent(share(step));
      });
      return [bar, value, text("small.middle", middle, height - 9, name)];
    });
  }

  lstmBox(width, height) {
    return this.vector(width, height, (step) => step.hidden, "hidden state h");
  }

  wordBox(width, height) {
    return this.ranking(width, height, (step) => step.choices);
  }

  /** Rows of [word, share], largest first, each with a bar on a scale from 0 to 1. */
  ranking(width, height, rowsOf) {
    return Array.from({ length: Math.floor((height - 32) / 25) }, (_, n) => {
      const y = 28 + 25 * n;
      const bar = rect("share", 10, y, 0, 22, 4);
      const word = text(n ? "body" : "body.bold", 15, y + 15.5);
      const value = text("small.end", width - 13, y + 15.5);
      this.followers.push((step) => {
        const [name, share] = rowsOf(step)[n] ?? [];
        bar.setAttribute("width", (width - 20) * (share ?? 0));
        word.textContent = name ? clipped(name, width - 68, 12.5) : "";
        value.textContent = name ? percent(share) : "";
      });
      return [bar, word, value];
    });
  }

  scoreBox(width, height) {
    const { name, score, published, steps } = this.variant;
    // On a phone the words at the top are out of sight from here.
    const caption = height > 150 && steps.map((step) => step.word).join(" ");
    return [
      text("number", 10, 52, score.toFixed(3)),
      text("body", 10, 73, `published: ${published.toFixed(3)}`),
      caption && paragraph("body.italic", 10, 96, wrapped(`“${caption}”`, width - 22, 12.5, 3)),
      text("small", 10, height - 9, clipped(name, width - 16, 11.5)),
    ];
  }
}

// ARNet's decoder, unrolled

// Across the steps, where each lane lies: down the page if wide, and across it if narrow.
const LANES = {
  [WIDE]: { first: 215, arnet: 92, forced: 166, forcedWord: 222, gap: 292, free: 330, freeWord: 386, end: 404 },
  [NARROW]: { first: 190, arnet: 22, forced: 84, forcedWord: 146, gap: 190, free: 256, freeWord: 320, end: NARROW },
};
const STATE = 42; // the side of a state's box
const GAP_SCALE = 44; // the length of the bar for a distance of 1

class ArnetDiagram extends Figure {
  hint = "Point at a box for its equation. The arrow keys go along a row.";
  withArnet = true;
  notesAbove = true; // below a box lie the arrows that its note explains

  draw(width) {
    const model = this.data.models[this.withArnet ? "arnet" : "control"];
    const isWide = width === WIDE;
    const lanes = LANES[width];
    const count = Math.max(model.forced.length, model.free.length);
    const pitch = isWide ? Math.min(Math.max((WIDE - lanes.first) / (count + 0.3), 70), 110) : 72;
    const length = lanes.first + pitch * (count + (isWide ? 0.3 : 0));
    // The sides of a box, by where they face: along the steps, or across the lanes.
    this.sides = isWide ? { back: "left", on: "right", up: "top", down: "bottom" } : { back: "top", on: "bottom", up: "left", down: "right" };
    this.at = (step, lane, along = STATE, across = STATE) => {
      const middle = [lanes.first + STATE / 2 + pitch * step, lanes[lane]];
      const [x, y] = isWide ? middle : middle.reverse();
      const [boxWidth, boxHeight] = isWide ? [along, across] : [across, along];
      return [x - boxWidth / 2, y - boxHeight / 2, boxWidth, boxHeight];
    };
    this.isWide = isWide;
    this.pitch = pitch;
    const parts = [
      this.heading(model, width),
      this.laneTitles(lanes, length),
      this.reconstructor(model.forced),
      this.run("forced", model.forced),
      this.gaps(model.gaps),
      this.run("free", model.free),
    ];
    return { parts, width: isWide ? Math.max(WIDE, length) : width, height: isWide ? lanes.end : length };
  }

  heading(model, width) {
    const flip = () => {
      this.withArnet = !this.withArnet;
      this.redraw();
    };
    const facts = model.facts.map(([name, value], n) => {
      const [x, y] = width === WIDE ? [420 + 280 * n, 0] : [0, 48 + 20 * n];
      return width === WIDE
        ? [text("number", x, y + 31, value), paragraph("small", x + 88, y + 17, wrapped(name, 165, 11.5), 14)]
        : [text("strong", x, y + 12, value), text("small", x + 52, y + 12, name)];
    });
    return [
      this.toggle("arnet", "Trained with ARNet", this.withArnet, 20, 21, flip),
      text("strong", 50, 18, this.withArnet ? "Trained with ARNet" : "Trained as long without ARNet"),
      text("small", 50, 34, model.name),
      facts,
    ];
  }

  laneTitles(lanes, length) {
    const lanesShown = [
      ["arnet", "arnet", "ARNet", this.withArnet ? "recovers the state before" : "left out in this model"],
      ["forced", "forced", "Teacher forcing", "is fed the true caption"],
      ["gap", "plain", "Distance", "between the two states"],
      ["free", "free", "Free running", "is fed its own words"],
    ];
    if (!this.isWide) {
      return [
        rect("zone", 0, 122, lanes.gap - 10, length - 122, 10),
        text("small", 8, 138, "In training"),
        text("small", lanes.free - STATE / 2, 138, "In use"),
        text("small", lanes.gap - 4, 182, "distance"),
        text("title.colored.arnet", 4, 158, "ARNet"),
        text("title.colored.forced", lanes.forced - STATE / 2, 158, "Teacher forcing"),
        text("title.colored.free", lanes.free - STATE / 2, 158, "Free running"),
      ];
    }
    return [
      rect("zone", 0, 56, Math.max(WIDE, length), 186, 10),
      text("small.end", Math.max(WIDE, length) - 12, 72, "in training only"),
      lanesShown.map(([lane, color, title, lead]) => {
        const y = lane === "gap" ? lanes.gap - 18 : lanes[lane];
        return [text(`title.colored.${color}`, 12, y - 2, title), text("small", 12, y + 14, lead)];
      }),
      picture(this.data.photo, 150, lanes.forced - 21, 42, 42),
      picture(this.data.photo, 150, lanes.free - 21, 42, 42),
      ["forced", "free"].map((lane) => arrow(lane, port([150, lanes[lane] - 21, 42, 42], "right"), port(this.at(0, lane), "left"))),
    ];
  }

  /** One tab stop, in which the arrow keys go from box to box. */
  row(label, boxes) {
    boxes.forEach((box, n) => box.setAttribute("tabindex", n ? -1 : 0));
    const onkeydown = (event) => {
      const by = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
      if (!by || event.altKey || event.metaKey) return;
      event.preventDefault();
      boxes[boxes.indexOf(event.target) + by]?.focus();
    };
    return svg("g", { role: "group", "aria-label": label, onkeydown }, boxes);
  }

  /** A box with a note. It lights up the parts that are joined to its `name`. */
  cell(style, name, note, box, ...content) {
    const attributes = { role: "img", "aria-label": note.title, "data-key": name, "data-joins": name };
    return this.explained(svg(`g.box.${style}`, attributes, rect("frame", ...box, 7), content), name, () => note);
  }

  joined(wire, ...names) {
    wire.dataset.joins = names.join(" ");
    return wire;
  }

  reconstructor(steps) {
    const { back, on, up, down } = this.sides;
    const boxAt = (t) => this.at(t, "arnet", this.isWide ? STATE : 26, this.isWide ? 26 : 34);
    const wires = steps.map((_, t) => [
      this.joined(arrow("arnet", port(this.at(t, "forced"), up, 0.35), port(boxAt(t), down, 0.35)), `arnet-${t}`),
      t > 0 && arrow("arnet", port(boxAt(t - 1), on, 0.3), port(boxAt(t), back, 0.3)),
      t > 0 && this.joined(arrow("arnet.dashed", port(boxAt(t), back, 0.85), port(this.at(t - 1, "forced"), up, 0.8)), `arnet-${t}`),
    ]);
    const boxes = steps.map((_, t) => {
      const [x, y, width, height] = boxAt(t);
      const label = text("tiny.middle", x + width / 2, y + height / 2 + 3.5, "LSTM");
      return this.cell("arnet", `arnet-${t}`, this.data.notes[t ? "arnet" : "firstArnet"], boxAt(t), label);
    });
    return svg(`g.${this.withArnet ? "" : "unused"}`, null, wires, this.row("ARNet", boxes));
  }

  /** A row of states. Between two of them stands the word that the second is fed. */
  run(lane, steps) {
    const { back, on, down } = this.sides;
    const wordAt = (t, word) => {
      const width = Math.min(widthOf(word, 13, 600) + 12, this.isWide ? this.pitch - 4 : 76);
      return this.isWide ? this.at(t + 0.5, `${lane}Word`, width, 22) : this.at(t + 0.5, `${lane}Word`, 22, width);
    };
    const wires = steps.map((step, t) => {
      const state = this.at(t, lane);
      const next = this.at(t + 1, lane);
      const word = wordAt(t, step.word);
      const isLast = t === steps.length - 1;
      const [x, y, width] = word;
      const intoWord = port(word, "top", this.isWide ? 0.3 : 0.4);
      const fromWord = this.isWide ? port(word, "top", 0.7) : port(word, "bottom", 0.4);
      return [
        !isLast && this.joined(arrow(lane, port(state, on), port(next, back)), `${lane}-${t + 1}`),
        lane === "free" && this.joined(arrow(lane, port(state, down, 0.7), intoWord), `${lane}-${t}`),
        !isLast && this.joined(arrow(lane, fromWord, port(next, down, 0.3)), `${lane}-${t + 1}`),
        svg(`g.chip.${lane}`, null, rect("plate", ...word, 11), text("middle", x + width / 2, y + 15.5, clipped(step.word, width - 4, 12.5))),
      ];
    });
    const boxes = steps.map((step, t) => {
      const [x, y] = this.at(t, lane);
      const cells = vectorGrid(x + 5, y + 5, STATE - 8.5, STATE - 8.5, 5, step.hidden.length).show(step.hidden);
      return this.cell(lane, `${lane}-${t}`, { ...this.data.notes[lane], sentence: step.sentence }, this.at(t, lane), cells);
    });
    const [x, y] = this.at(steps.length - 1, lane);
    const lastName = text(`strong.italic.colored.${lane}`, x + STATE + 4, y + 14, lane === "forced" ? "u" : "v");
    return [wires, lastName, this.row(this.data.notes[lane].title, boxes)];
  }

  gaps(gaps) {
    const bars = gaps.map((gap, t) => {
      const [x, y] = this.at(t, "gap", 0, 0);
      const length = Math.max(GAP_SCALE * gap, 1);
      const [target, bar, label] = this.isWide
        ? [[x - 22, y - 44, 44, 50], [x - 12, y - length, 24, length], text("small.middle", x, y - length - 5, gap.toFixed(2))]
        : [[x - 6, y - 20, 46, 40], [x, y - 2, length, 12], text("small", x, y - 7, gap.toFixed(2))];
      return this.cell("plain.bare", `gap-${t}`, this.data.notes.gap, target, rect("bar", ...bar, 2), label);
    });
    return this.row("Distance", bars);
  }
}

// The claims

const LEAST_FOR_COLUMNS = 980; // pixels; with fewer, a claim takes three lines
const VERDICTS = { held: "held", reversed: "reversed", "too close to call": "unclear" };

class ForestPlot extends Figure {
  get hint() {
    const hasLinks = this.data.groups.some((group) => group.claims.some((claim) => claim.href));
    return `Each group has a scale of its own.${hasLinks ? " Click a claim to see its two models at work." : ""}`;
  }

  /** It is drawn at the page's own width, so its text never shrinks. */
  size() {
    return Math.max(this.root.clientWidth - 8, 300);
  }

  draw(width) {
    const isWide = width >= LEAST_FOR_COLUMNS;
    const plot = isWide ? [Math.min(0.33 * width, 350), width - 420] : [12, width - 12];
    this.columns = { isWide, width, plot, zero: (plot[0] + plot[1]) / 2 };
    let y = isWide ? 30 : 44;
    const groups = this.data.groups.map((group) => {
      const { parts, height } = this.group(group);
      const placed = moved(0, y, parts);
      y += height;
      return placed;
    });
    return { parts: [this.legend(), groups], width, height: y };
  }

  legend() {
    const { isWide, width, zero } = this.columns;
    const key = [
      svg("g.unclear", null, svg("path.whisker", { d: "M2,10h26" }), svg("circle.estimate", { cx: 15, cy: 10, r: 4.5 })),
      text("small", 36, 14, "ours, with its 95% interval"),
      diamond(212, 10),
      text("small", 224, 14, "published"),
    ];
    const y = isWide ? 14 : 36;
    const sides = [text("small.end", zero - 8, y, "← against the claim"), text("small", zero + 8, y, "for the claim →")];
    const headings = [text("small.end", width - 330, 14, "Ours"), text("small.end", width - 135, 14, "Published"), text("small", width - 118, 14, "Here")];
    return [key, sides, isWide && headings];
  }

  group({ title, claims, ticks, digits, lowerIsBetter }) {
    const { isWide, width, plot, zero } = this.columns;
    const reach = Math.max(...ticks);
    const place = (value) => zero + ((lowerIsBetter ? -value : value) / reach) * (plot[1] - zero);
    const rowHeight = isWide ? 25 : 56;
    const titleLines = wrapped(title, isWide ? plot[0] - 24 : width, 12.5);
    const top = 10 + 16 * titleLines.length + (isWide ? 0 : 16);
    const bottom = top + rowHeight * claims.length;
    const axis = ticks.map((tick, n) => {
      const anchor = isWide || n % (ticks.length - 1) ? "middle" : place(tick) < zero ? "start" : "end";
      return [
        isWide && svg(`path.${tick ? "grid" : "zero"}`, { d: `M${place(tick)},${top}V${bottom}` }),
        text(`tiny.${anchor}`, place(tick), top - 5, tick ? signed(tick, 3).replace(/0+$/, "") : "0"),
      ];
    });
    const rows = claims.map((claim, n) => this.claim(claim, top + rowHeight * n, rowHeight, place, digits));
    return { parts: [svg("path.grid", { d: `M0,0H${width}` }), paragraph("body.bold", 0, 19, titleLines, 16), axis, rows], height: bottom + 6 };
  }

  claim(claim, top, height, place, digits) {
    const { isWide, width, plot, zero } = this.columns;
    const [value, low, high] = claim.difference;
    const ours = signed(value, digits);
    const interval = `(${signed(low, digits)} to ${signed(high, digits)})`;
    const published = claim.published == null ? "–" : signed(claim.published, digits);
    const y = isWide ? height / 2 : 29;
    const marks = [
      !isWide && [svg("path.grid", { d: `M${plot[0]},${y}H${plot[1]}` }), svg("path.zero", { d: `M${zero},${y - 8}v16` })],
      svg("path.whisker", { d: `M${place(low)},${y}H${place(high)}` }),
      claim.published != null && diamond(place(claim.published), y),
      svg("circle.estimate", { cx: place(value), cy: y, r: 4.5 }),
    ];
    const words = isWide
      ? [
          text("lead", 8, y + 4.5, clipped(claim.text, plot[0] - 4, 13)),
          text("body.end", width - 330, y + 4.5, ours),
          text("small", width - 324, y + 4.5, interval),
          text("body.end", width - 135, y + 4.5, published),
          text("body.verdict", width - 118, y + 4.5, claim.verdict),
        ]
      : [
          text("lead", 4, 16, clipped(claim.text, width - 4, 13)),
          text("small", 4, 49, `${ours} ${interval}`),
          text("body.verdict.end", width - 4, 49, claim.verdict),
        ];
    const label = `${claim.text}: ${claim.verdict}. Ours ${ours} ${interval}; published ${published}`;
    const attributes = { transform: `translate(0 ${top})`, "aria-label": label, "data-key": claim.key, tabindex: 0 };
    const link = claim.href ? { href: claim.href } : { role: "img" };
    const row = svg(`${claim.href ? "a" : "g"}.claim.${VERDICTS[claim.verdict]}`, { ...attributes, ...link }, rect("plate", 0, 0, width, height, 5), marks, words);
    return isWide ? this.explained(row, claim.key, () => claim.note) : row;
  }
}

const diamond = (x, y) => svg("path.published", { d: `M${x},${y - 6}l6,6l-6,6l-6,-6Z` });

const FIGURES = { retrieval: RetrievalDiagram, arnet: ArnetDiagram, claims: ForestPlot };

/** In a page of its own, where no server listens. `figures` has each one's data, by the id of its place. */
function embed(figures, style) {
  for (const [id, data] of Object.entries(figures)) {
    const shadow = document.getElementById(id).attachShadow({ mode: "open" });
    shadow.append(html("style", null, style));
    new FIGURES[data.figure](shadow).update(data);
  }
}

/** As a Streamlit component, which is called again whenever its data change. */
export default function ({ data, parentElement }) {
  parentElement.figure ??= new FIGURES[data.figure](parentElement);
  parentElement.figure.update(data);
  return () => parentElement.figure.stop?.();
}
