// Draws what data.py gives; answers.js says where that comes from.
// Texts enter the page only as text nodes and attribute values.

const RIBBON = 84; // pixels of width for a probability of 1
const FULL_TINT = 0.3; // the probability at which a card or a word is fully tinted
const LEAST = 0.0005; // less is told as 0%
const NOTABLE = 0.02; // from which a card is outlined
const SCROLLED = ".cards, .labels .text"; // by the user; code scrolls by itself
const COVERED = 60; // pixels at the top of the window, under the app's menu
const STATUSES = { supported: "✓ Supported", unsupported: "✗ Unsupported", declined: "Declines", "no claim": "No claim" };
const MANY = 10; // neighbors, past which they are grouped by label

/** An element from "tag.class.class", its attributes and listeners, and its children. */
function h(name, attributes, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = ["svg", "path"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key.startsWith("--")) element.style.setProperty(key, value);
    else if (value != null) element.setAttribute(key, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

const when = (condition, name) => (condition ? `.${name}` : "");
const sum = (values) => values.reduce((a, b) => a + b, 0);
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const digits = (value) => (Math.abs(value) < 0.0095 && Math.abs(value) >= LEAST ? 1 : 0);
const percent = (value) => `${(100 * value).toFixed(digits(value))}%`;
const exact = (value) => `${(100 * value).toFixed(1)}%`;
const sign = (value) => (Math.abs(value) < LEAST ? "" : value < 0 ? "−" : "+");
const signed = (value) => sign(value) + percent(Math.abs(value));
const withError = (value, error) => [signed(value), error >= LEAST && h("small", null, ` ±${percent(error)}`)];
/** A clicked button has the focus too, long after the pointer has moved on. */
const byKeyboard = (listener) => (event) => event.target.matches(":focus-visible") && listener();
const isRead = (card) => card.place != null;

function tint(element, value) {
  element.style.setProperty("--tint", Math.min(Math.abs(value ?? 0) / FULL_TINT, 1));
  element.classList.toggle("against", value <= -LEAST);
}

// The bars

/** A word's measured parts. Those that count for it are stacked up from zero, the others down.
 * With the `places` of some neighbors, all but these are faint. */
function measuredParts({ prior, values: [input, ...neighbors] }, places) {
  const faint = Boolean(places);
  const total = (side, pointed) =>
    sum(neighbors.filter((value, place) => side * value > 0 && Boolean(places?.includes(place)) === pointed));
  return [
    { kind: "prior", value: prior, faint },
    { kind: "input", value: input, faint },
    ...[1, -1].map((side) => ({ kind: "neighbors", value: total(side, true) })),
    ...[1, -1].map((side) => ({ kind: "neighbors", value: total(side, false), faint })),
  ];
}

/** One scale for every word in sight: from 0 to 1, and further where a stack needs it. */
function measuredScale(answers) {
  const stacks = answers.flatMap((answer) => answer.words).filter((word) => word.measured);
  const reach = (side) =>
    stacks.map((word) => sum(measuredParts(word.measured).map(({ value }) => Math.max(side * value, 0))));
  return { below: Math.max(0, ...reach(-1)), above: Math.max(1, ...reach(1)) };
}

function bar(name, parts, { below, above }) {
  const share = (value) => value / (below + above);
  const ends = { up: below, down: below };
  const segments = parts.map(({ kind, value, faint }) => {
    const from = value < 0 ? ends.down + value : ends.up;
    ends[value < 0 ? "down" : "up"] += value;
    const size = { "--from": share(from), "--size": share(Math.abs(value)) };
    return h(`i.${kind}${when(value < 0, "negative")}${when(faint, "faint")}`, size);
  });
  const track = { "--from": share(below), "--size": share(1) };
  return h(
    `span.bar.${name}`,
    { "data-name": capital(name) },
    h("span.stack", null, h("i.track", track), segments),
  );
}

// The input

function regionOverlay(grid) {
  const rows = grid.length;
  const columns = grid[0].length;
  const top = Math.max(...grid.flat(), 1e-9);
  const canvas = h("canvas", { width: columns, height: rows }); // the browser smooths it
  const pen = canvas.getContext("2d");
  const strong = (x, y) => grid[y]?.[x] >= top / 2;
  let outline = "";
  grid.forEach((row, y) =>
    row.forEach((weight, x) => {
      pen.fillStyle = `rgb(40 150 255 / ${(0.6 * weight) / top})`;
      pen.fillRect(x, y, 1, 1);
      if (!strong(x, y)) return;
      if (!strong(x, y - 1)) outline += `M${x} ${y}h1`;
      if (!strong(x, y + 1)) outline += `M${x} ${y + 1}h1`;
      if (!strong(x - 1, y)) outline += `M${x} ${y}v1`;
      if (!strong(x + 1, y)) outline += `M${x + 1} ${y}v1`;
    }),
  );
  const frame = { viewBox: `0 0 ${columns} ${rows}`, preserveAspectRatio: "none" };
  return [canvas, h("svg", frame, h("path.halo", { d: outline }), h("path", { d: outline }))];
}

function textPiece({ text, token, syntax, folded }) {
  if (folded) return h("details", null, h("summary", null, folded), text);
  return token == null && !syntax ? text : h(`span.${syntax}`, { "data-token": token }, text);
}

function shadeText(box, weights, scroll) {
  const top = Math.max(...Object.values(weights ?? {}), 1e-9);
  for (const span of box.querySelectorAll("[data-token]")) {
    const weight = weights?.[span.dataset.token] ?? 0;
    span.style.setProperty("--tint", (weight / top) ** 0.75);
    span.title = weights ? `${exact(weight)} of the attention on the input` : "";
    if (scroll && weight === top) {
      box.scrollTo({ top: span.offsetTop - box.clientHeight / 2, left: span.offsetLeft + span.offsetWidth + 24 - box.clientWidth });
    }
  }
}

// The view

class View {
  constructor(parent) {
    this.root = parent.appendChild(h("div.view", { onkeydown: (event) => this.moveFocus(event) }));
    this.opened = new Set(); // of cards, by id
    this.pinned = parent.appendChild(h("div.pinned", { hidden: "", "aria-hidden": true }));
    this.sight = new IntersectionObserver((seen) => this.pinIfAbove(seen.at(-1)), { rootMargin: `-${COVERED}px 0px 0px`, threshold: [0, 1] });
    this.offers = () => true; // whether there is an answer for reading the neighbors with these ids
    new ResizeObserver(() => this.data && this.layOut()).observe(this.root);
  }

  get answer() { return this.data.answers[this.row]; }
  get noun() { return this.data.of_passages ? "passage" : "neighbor"; }
  get word() { return this.answer.words[this.place]; }
  all(selector) { return [...this.root.querySelectorAll(selector)]; }
  find(selector) { return this.root.querySelector(selector); }

  /** Draws anew, and keeps the chosen word, the focus and the scrolling where they were. */
  update(data, send) {
    this.send = send;
    if (JSON.stringify(data) === JSON.stringify(this.data)) return;
    const focused = this.root.getRootNode().activeElement?.dataset.key;
    const scrolled = this.all(SCROLLED).map((box) => box.scrollTop);
    this.root.replaceChildren(); // a card that loses the focus lights the old words, from the old data
    const texts = (shown) => JSON.stringify(shown?.answers.map((answer) => answer.words.map((word) => word.text)));
    const inputs = (shown) => JSON.stringify(shown?.photo ?? shown?.answers[0].pieces);
    const sameInput = inputs(data) === inputs(this.data);
    if (!sameInput || texts(data) !== texts(this.data)) {
      this.row = 0;
      this.place = data.word ?? data.answers[0].first_word;
      this.clicked = null;
    }
    this.data = data;
    this.wanted = new Set(data.cards?.filter(isRead).map((card) => card.id));
    this.draw();
    if (sameInput) this.all(SCROLLED).forEach((box, n) => (box.scrollTop = scrolled[n]));
    const again = this.all("[data-key]").find((element) => element.dataset.key === focused);
    if (focused) (again ?? this.find("[data-key=undo]") ?? this.find(".word.chosen"))?.focus({ preventScroll: true });
    this.poll(200);
  }

  /** The server cannot speak first, so it is asked for as long as something is on its way. */
  poll(delay) {
    clearTimeout(this.timer);
    if (!this.data.pending) return;
    this.timer = setTimeout(() => {
      if (!this.root.isConnected) return;
      this.send("poll", true);
      this.poll(Math.min(delay * 1.5, 2000));
    }, delay);
  }

  draw() {
    const { data } = this;
    this.scale = measuredScale(data.answers);
    this.textOf = null;
    const kinds = [data.cards ? "single" : "comparison", data.writes ? "writes" : "labels"];
    this.root.className = ["view", ...kinds, data.photo ? "of-photo" : "of-text"].join(" ");
    this.root.dataset.spotlight = data.spotlight ?? "";
    this.root.setAttribute("aria-busy", Boolean(data.pending));
    const ribbons = h("svg.ribbons", { "aria-hidden": true });
    const key = data.answers.some((answer) => !answer.refusal) && this.howToRead();
    const columns = data.cards ? [this.answerColumn(), key, this.neighborColumn(), ribbons] : [this.rows(), key];
    this.root.replaceChildren(this.judgement() ?? "", h("div.columns", null, this.inputColumn(), columns));
    this.light();
    this.layOut();
    this.drawPinned();
  }

  /** The answer once more, for the top of the window. What changes it may lie far below it. */
  drawPinned() {
    const { answer, data } = this;
    this.sight.disconnect();
    this.pinned.replaceChildren();
    if (!data.pinned) return;
    const words = answer.words.map(({ text, changed }) => [h(`span${when(changed, "changed")}`, null, text), " "]);
    const sure = !data.writes && answer.words.length > 0 && exact(answer.words[0].probability);
    const undo = h("button.action", { tabindex: -1, onclick: () => this.ask("undo", 1) }, "Undo");
    this.pinned.append(h(
      "div", null,
      h("p.now", null, answer.refusal ?? answer.spelt ?? words, sure),
      h("p.earlier", null, this.earlier()),
      data.undoable > 0 && undo,
      data.pinned.refusals.map((refusal) => h("p.notice", null, refusal)),
    ));
    this.sight.observe(this.find(".written") ?? this.find(".panel"));
  }

  /** As soon as the menu covers any of the answer. */
  pinIfAbove({ boundingClientRect }) {
    this.pinned.hidden = boundingClientRect.top >= COVERED;
  }

  heading(title, hint, ...more) {
    return h("header", null, h("div", null, h("h2", null, title), h("p.hint", null, hint)), more);
  }

  /** Whether the passages support each sentence, with their nearest sentence beside it. */
  judgement() {
    const { judgement, words } = this.data.answers[0];
    if (!judgement || !this.data.cards) return null;
    const word = ({ text, doubtful }) =>
      [h(`span${when(doubtful, "doubtful")}${when(doubtful == null, "unjudged")}`, null, text), " "];
    const row = ({ status, start, end, nearest, passage }) => {
      const number = this.data.cards.find((card) => card.id === passage)?.number;
      const beside = nearest
        ? [h("b", null, `Passage ${number}: `), nearest]
        : status === "unsupported" && "No passage has any of its words.";
      return h(
        "li", { "data-status": status },
        h("span.status", null, STATUSES[status]),
        h("p.claim", { dir: "auto" }, words.slice(start, end).map(word)),
        h("p.nearest", { dir: "auto" }, h("span", { title: nearest }, beside)),
      );
    };
    const hint = words.some(({ doubtful }) => doubtful) && [h("span.doubtful", null, "Underlined"), " words are in no passage."];
    return h(
      "section.judgement", { "data-status": judgement.status },
      h("header", null, h("h2", { role: "status" }, judgement.headline), h("p.hint", null, hint)),
      h("ol", null, judgement.sentences.map(row)),
    );
  }

  inputColumn() {
    const { photo, input_noun: noun, is_code: isCode } = this.data;
    const image = () => h("img", { src: photo, alt: `The ${noun}`, onload: () => this.layOut() });
    const content = photo
      ? h("div.photo", null, image(), h("div.regions"))
      : h(`div.text${when(isCode, "code")}`, { dir: "auto", tabindex: 0, "data-key": "text" });
    return h("section.source", null, this.heading(capital(noun), ""), h("div.holder", null, content));
  }

  answerColumn() {
    const { answer, data } = this;
    const hint = !answer.refusal && (data.writes ? "Point at a word to see where it came from" : "And where it came from");
    const panel = [this.change(), this.words(answer, 0), !answer.refusal && h("div.detail")];
    return h("section.result", null, this.heading(capital(data.output_noun), hint), h("div.panel", null, panel));
  }

  rows() {
    const row = (answer, n) => {
      const name = [h("h2", null, answer.title), h("p.hint", null, answer.model), h("p.hint", null, answer.note)];
      return h("div.row", null, h("div", null, name), h("div", null, this.words(answer, n)), h("div.detail"));
    };
    const warnings = this.data.warnings.map((warning) => h("p.notice", { role: "status" }, warning));
    return h(`section.rows${when(this.data.answers.length <= 3, "few")}`, null, warnings, this.data.answers.map(row));
  }

  words(answer, row) {
    if (answer.refusal) return [h("p.notice.refusal", { role: "status" }, answer.refusal)];
    const { words } = answer;
    const leave = (event) => { // the way down to the buttons may cross other lines of words
      const wraps = event.currentTarget.querySelectorAll(".first").length > 1;
      if (wraps && this.clicked) this.choose(...this.clicked);
    };
    return [
      ...answer.warnings.map((warning) => h("p.notice", { role: "status" }, warning)),
      answer.spelt && h("p.spelt", null, answer.spelt), // as a user's own entries spell it
      h("div.words", { onpointerleave: leave }, words.map((word, place) => this.wordButton(word, row, place))),
    ];
  }

  wordButton(word, row, place) {
    const choose = () => this.choose(row, place);
    const click = () => {
      this.clicked = [row, place];
      choose();
      if (this.data.steerable && this.data.writes) this.send("word", place);
    };
    const marks = when(word.changed, "changed") + when(word.doubtful, "doubtful");
    const spoken = [word.text, word.changed && "changed", word.doubtful && "doubtful"].filter(Boolean);
    const others = this.data.answers[row].other_labels.filter(([, p], n) => !n || p >= LEAST).map(([label, p]) => `${label}: ${exact(p)}`);
    return h(
      "button.word",
      {
        "data-key": `word-${row}-${place}`, "data-row": row, "data-word": place,
        "aria-label": `${spoken.join(", ")}, ${percent(word.probability)} probable`,
        onpointermove: choose, onfocus: byKeyboard(choose), onclick: click,
      },
      h("span.said", null, h(`span.written${marks}`, null, word.text),
        !this.data.writes && [h("span.sure", null, exact(word.probability)), h("small", null, others.join(" · "))]),
      word.attention.length > 0 && bar("attention", word.attention, { below: 0, above: 1 }),
      (word.measured || this.data.measuring) && bar("measured", [], this.scale), // `point` fills it
      this.data.writes && h("span.amount"),
    );
  }

  /** The answer as it was before the changes. */
  earlier() {
    const { before, writes } = this.data;
    if (!before) return null;
    if (before.same && writes) return `The same ${this.data.output_noun} as before`;
    const words = before.words.map(({ text, changed }) => [changed ? h("del", null, text) : text, " "]);
    return [h("b", null, "Before: "), words, !writes && exact(before.probability)];
  }

  /** What was changed, and what the answer was before. */
  change() {
    const { before, undoable } = this.data;
    const { conditions } = this.answer;
    if (!before && !undoable && !conditions.length) return null;
    return h(
      "div.change", { role: "status" },
      h("p", null, h("span.before", null, this.earlier()), conditions.length > 0 && h("small", null, capital(conditions.join(" · ")))),
      undoable > 0 && this.button("undo", "Undo", "undo", 1),
      undoable > 1 && this.button("reset", "Undo all", "undo", undoable),
    );
  }

  button(key, label, ...message) {
    return h("button.action", { "data-key": key, onclick: () => this.ask(...message) }, label);
  }

  ask(name, value) {
    this.root.classList.add("asking");
    setTimeout(() => this.root.classList.remove("asking"), 4000); // if the answer stays as it is
    this.send(name, value);
  }

  howToRead() {
    const { answers, input_noun: noun, writes } = this.data;
    const subsets = answers.find((answer) => answer.sampled_subsets)?.sampled_subsets;
    const surprised = answers.filter((answer) => !answer.trained_without_input);
    const whose = surprised.length < answers.length ? `For ${surprised.map((answer) => answer.model).join(", ")}, the` : "The";
    const caveats = [
      this.scale.below >= 0.005 && `Striped parts count against the ${writes ? "word" : "label"}.`,
      subsets && "The values are sampled, and ± is their standard error.",
      surprised.length > 0 && `${whose} ${noun}’s part also holds the model’s surprise at its absence.`,
    ];
    const attends = this.data.answers.some(({ words }) => words.some((word) => word.attention.length || word.on_input));
    return h(
      "aside", null,
      attends && h("p", null, h("b", null, "Attention"), " is where the model looked."),
      h("p", null, h("b", null, "Measured"), ` is what each source adds to the ${writes ? "word" : "label"}’s probability, found by taking sources away.`),
      attends && h("p", null, "They differ because a model can look at what it does not need."),
      h("p.hint", null, caveats.filter(Boolean).join(" ")),
    );
  }

  /** The numbers of a word's two bars, as a table that is also their legend. */
  table({ text, attention, measured, probability, gated, on_input: attends, on_others: others }) {
    const noun = capital(this.data.input_noun);
    const names = new Map([["input", noun], ...attention.map(({ kind, name }) => [kind, gated ? noun : name])]);
    const parts = {};
    if (measured) {
      const [input, ...neighbors] = measured.values;
      const error = measured.errors?.[0]; // the parts add up, so both have the same
      if (neighbors.length) names.set("neighbors", this.data.of_passages ? "Passages" : "Neighbors");
      names.set("prior", "Said anyway");
      parts.input = this.data.withholds_input ? withError(input, error) : "always given";
      parts.neighbors = neighbors.length > 0 && withError(sum(neighbors), error);
      parts.prior = percent(measured.prior);
    }
    const shares = Object.fromEntries(attention.map(({ kind, value }) => [kind, gated ? `gate ${percent(value)} open` : percent(value)]));
    const across = (say) => h("td.none", { colspan: names.size }, say);
    const cells = (values) => [...names.keys()].map((kind) => h("td", null, values[kind]));
    const meaning = { prior: `Its probability with ${this.data.withholds_input ? "neither the input nor any" : "no"} ${this.noun}` };
    const legend = [...names].map(([kind, name]) =>
      h("th", { scope: "col", title: meaning[kind] }, h(`i.${kind}`), name));
    const lacking = this.data.measuring ? "Measuring…" : (this.data.problem ?? "Not measured");
    const row = (name, content) => h(`tr.${name}`, null, h("th", { scope: "row" }, capital(name)), content);
    return h(
      "table", null,
      h("tr", null, h("th.subject", null, this.data.writes && [`“${text}” `, h("small", null, percent(probability))]), legend),
      row("attention", attention.length ? cells(shares) : across(others ?? (attends ? `It has only the ${this.data.input_noun} to look at` : "This model has none"))),
      row("measured", measured ? cells(parts) : across(lacking)),
    );
  }

  /** What can be done with the chosen word. */
  actions(word) {
    if (!this.data.steerable || !this.data.writes) return null;
    const read = this.data.cards.filter(isRead);
    const others = read.filter((card) => !card.holds.includes(word.bare)).map((card) => card.id);
    const count = read.length - others.length;
    const { noun } = this;
    const whom = count > 1 ? `the ${count} ${noun}s with` : `the ${noun} with`;
    const runnersUp = word.runners_up.filter(([, p]) => p >= LEAST).slice(0, 3);
    const earlier = this.answer.words.slice(0, this.place).map(({ text }) => text);
    const force = ([other, p], n) =>
      this.button(`force-${n}`, [other, h("small", null, ` ${percent(p)}`)], "force", [...earlier, other].join(" "));
    return h(
      "div.actions", null,
      count > 0 && this.offers(others) && this.button("drop-word", `Drop ${whom} “${word.bare}”`, "read", others),
      this.data.can_force && runnersUp.length > 0 && h("div.instead", null, h("span.hint", null, "Force"), runnersUp.map(force)),
    );
  }

  // The neighbors

  neighborColumn() {
    const { cards, reads, steerable } = this.data;
    if (!cards.length) return null;
    const count = cards.filter(isRead).length;
    const groups = this.groups();
    const clickable = !this.data.some_drops ? "Click one to drop or restore it"
      : groups.length ? "Click a label’s group to drop or restore it. Dropping single ones needs the app"
      : "Click one to drop or restore it. Only some drops are stored; the others need the app";
    const hint = [
      !reads ? "This model does not read them" : steerable ? clickable : `The model read ${count}`,
      cards.some((card) => card.by_model && !card.chips.length) ? [" · ", h("i", null, "italics are model-written")]
        : reads && cards.some((card) => card.chips.length) && " · it reads these keywords",
    ];
    const hasAttention = this.word?.on_neighbors;
    const key = count > 0 && this.word && h("div.values", null, h("b", null, "measured"), hasAttention && h("small", null, "attention"));
    const title = this.data.of_passages ? "Passages" : count > MANY ? `${count} neighbors` : "Neighbors";
    const list = h(`div.cards${when(cards.length <= 5, "few")}`, { onscroll: () => this.ribbons() },
      groups, cards.map((card, n) => this.card(card, n)));
    return h("section.neighbors", null, this.heading(title, hint, key), list);
  }

  /** Many neighbors are told by their labels first. */
  groups() {
    const labelled = this.data.cards.filter((card) => card.label != null && card.id && (card.usual || isRead(card)));
    if (labelled.length <= MANY) return [];
    return [...Map.groupBy(labelled, (card) => card.label)]
      .sort(([, a], [, b]) => b.length - a.length)
      .map(([label, members]) => {
        const read = members.filter(isRead).length;
        const count = read === members.length || !read ? `${members.length}` : `${read} of ${members.length}`;
        const body = h("div.body", null, h("p", null, h("b", null, count), " labelled ", this.labelTag(label)));
        return this.tile("group", `group-${label}`, `The neighbors labelled ${label}`, members, body);
      });
  }

  labelTag(label) {
    return h(`span.label${when(label !== this.word?.text, "disagrees")}`, null, label);
  }

  card(card, n) {
    const key = `card-${card.id ?? n}`;
    const open = this.opened.has(key);
    const toggle = (event) => {
      const now = !this.opened.has(key);
      this.opened[now ? "add" : "delete"](key);
      event.currentTarget.setAttribute("aria-expanded", now);
      tile.classList.toggle("open", now);
      this.ribbons();
    };
    const said = `p${when(card.by_model, "by-model")}`;
    const lead = () => [card.label != null && this.labelTag(card.label), card.title && h("b.title", null, card.title)];
    const whole = card.sentences.length
      ? h("p", null, card.sentences.map(({ text }) => [h("span.sentence", null, text), " "]))
      : card.texts.filter(Boolean).map((text) => h(said, null, text));
    const hasKeywords = card.chips.length > 0; // then they are all that the model reads of it
    const facts = [hasKeywords && "Only the keywords are read", card.by_model && "A model wrote this sentence", card.id && `${card.id}, at a distance of ${card.distance.toFixed(2)}`];
    const body = h(
      "div.body", { dir: "auto" },
      !hasKeywords && (card.excerpt || card.title || card.label != null) && h(`${said}.brief`, null, lead(), h("span.excerpt", null, card.excerpt)),
      h("div.whole", null, h("p", null, lead()), whole),
      hasKeywords && h("div.chips", null, card.chips.map((chip) => h("span.chip", null, chip))),
      h("div.whole", null, h("p.hint", null, facts.filter(Boolean).join(" · ")),
        this.data.steerable && this.data.reads && card.id && this.offers([card.id]) &&
          this.button(`only-${key}`, "Read only this one", "read", [card.id])),
    );
    const name = card.number ? `${capital(this.noun)} ${card.number}` : "Your own neighbor";
    const about = [card.label, card.title, card.chips.slice(0, 5).join(", ") || card.excerpt].filter(Boolean);
    const tile = this.tile("card", key, `${name}: ${about.join(", ")}`, [card], [card.photo && h("img", { src: card.photo, alt: "" }), body]);
    const more = { "data-key": `more-${key}`, "aria-label": `All of ${name.toLowerCase()}`, "aria-expanded": open, tabindex: -1 };
    tile.append(h("button.more", { ...more, onclick: toggle }));
    tile.classList.toggle("open", open);
    return tile;
  }

  /** A card, or a group of them. Its button covers it. */
  tile(kind, key, name, members, content) {
    const read = members.some(isRead);
    const flipped = () => { // the ids that are to be read after a click
      const drop = members.some((card) => this.wanted.has(card.id));
      return this.data.cards.filter((card) => (members.includes(card) ? !drop : this.wanted.has(card.id))).map((card) => card.id);
    };
    const switches = this.data.steerable && this.data.reads && this.offers(flipped());
    const flip = () => {
      const ids = flipped();
      this.wanted = new Set(ids);
      tile.classList.toggle("read", this.wanted.has(members[0].id));
      this.ask("read", ids);
    };
    const point = () => this.point(tile);
    const leave = () => this.point(null);
    const pressed = switches ? { "aria-pressed": read, onclick: flip } : {};
    const tile = h(
      `div.tile.${kind}${when(read, "read")}${when(members[0].usual, "usual")}${when(switches, "switches")}`,
      { onpointerenter: point, onpointerleave: leave, onfocusin: byKeyboard(() => { this.tabStop(tile); point(); }), onfocusout: leave },
      h("button.cover", { "data-key": key, "aria-label": name, title: name, tabindex: -1, ...pressed }),
      h("span.number", null, h("span", null, kind === "card" ? String(members[0].number ?? "✎") : read && "✓")),
      content,
      h("div.values"),
    );
    return Object.assign(tile, { members, places: members.filter(isRead).map((card) => card.place) });
  }

  /** What a word owes to a card's or a group's neighbors; undefined until it is measured. */
  owed(word, { places }) {
    return word?.measured && places.length ? sum(places.map((place) => word.measured.values[place + 1])) : undefined;
  }

  // Lighting: none of it asks the server.

  choose(row, place) {
    if (row === this.row && place === this.place) return;
    this.row = row;
    this.place = place;
    this.light();
  }

  light() {
    const { word, answer } = this;
    for (const button of this.all(".word")) {
      const chosen = Number(button.dataset.row) === this.row && Number(button.dataset.word) === this.place;
      button.classList.toggle("chosen", chosen);
      button.tabIndex = chosen ? 0 : -1;
    }
    this.all(".detail").forEach((detail, row) => {
      const { words, first_word: first } = this.data.answers[row];
      const shown = row === this.row ? word : (words.find(({ text }) => text === word?.text) ?? words[first]);
      detail.replaceChildren(...(shown ? [this.table(shown), this.actions(shown)].filter(Boolean) : []));
    });
    if (this.data.photo) {
      this.find(".regions").replaceChildren(...(word?.on_input ? regionOverlay(word.on_input) : []));
    } else {
      const box = this.find(".text");
      if (this.textOf !== answer) box.replaceChildren(...answer.pieces.map(textPiece));
      this.textOf = answer;
      shadeText(box, word?.on_input, this.data.writes);
    }
    const about = this.data.writes ? ` for “${word?.text}”` : "";
    const isEvidence = this.data.photo && word?.has_evidence;
    const shaded = isEvidence ? "Blue is the evidence" : "Blue is where attention went";
    this.find(".source .hint").textContent = word?.on_input ? shaded + about : "";
    for (const tile of this.all(".tile")) this.lightTile(tile);
    if (!this.find(".cover[tabindex='0']") && this.find(".tile")) this.tabStop(this.find(".tile"));
    this.point(null);
  }

  lightTile(tile) {
    const { word } = this;
    const owed = this.owed(word, tile);
    const error = tile.places.length === 1 && word?.measured?.errors?.[tile.places[0] + 1];
    const looked = word?.on_neighbors && tile.places.length > 0 && percent(sum(tile.places.map((n) => word.on_neighbors[n])));
    const state = !tile.places.length && this.data.reads && (tile.members[0].usual ? "dropped" : "not read");
    tint(tile, owed);
    tile.classList.toggle("cause", owed >= NOTABLE);
    tile.querySelector(".values").replaceChildren(
      h("b", null, owed !== undefined && withError(owed, error)), h("small", null, looked || state));
    for (const chip of tile.querySelectorAll(".chip")) chip.classList.toggle("held", chip.textContent === word?.bare);
    const { sentences } = tile.members[0];
    if (!word || !sentences.length || tile.matches(".group")) return;
    const values = sentences.map((sentence) => sentence.values[this.place]);
    tile.querySelectorAll(".sentence").forEach((span, n) => {
      tint(span, values[n]);
      span.title = signed(values[n]);
    });
    tile.querySelector(".excerpt").textContent = sentences[values.indexOf(Math.max(...values))].text;
  }

  /** Lights the words that owe something to a card, or goes back to their probabilities. */
  point(target) {
    const tile = target?.places.length && this.word?.measured ? target : null;
    this.pointed = tile;
    const number = tile?.members[0].number;
    for (const button of this.all(".word")) {
      const word = this.data.answers[button.dataset.row].words[button.dataset.word];
      const owed = tile ? this.owed(word, tile) : undefined;
      tint(button, owed);
      const parts = word.measured && measuredParts(word.measured, tile?.places);
      if (parts) button.querySelector(".measured .stack").replaceChildren(...bar("measured", parts, this.scale).firstChild.children);
      const amount = button.querySelector(".amount");
      if (!amount) continue;
      amount.textContent = tile ? signed(owed) : percent(word.probability);
      amount.dataset.name = !tile ? "Probability" : number ? `${capital(this.noun)} ${number}` : "Your own";
    }
    this.root.classList.toggle("pointing", Boolean(tile));
    this.ribbons();
  }

  /** Fits the words into their lines, and draws what depends on where things lie. */
  layOut() {
    for (const words of this.all(".words")) {
      const buttons = [...words.children];
      const lines = () => new Set(buttons.map((button) => button.offsetTop)).size;
      const steps = { tight: 1, wraps: 1, long: 2 }; // each saves room, past so many lines
      words.classList.remove(...Object.keys(steps));
      for (const [step, most] of Object.entries(steps)) words.classList.toggle(step, lines() > most);
      buttons.forEach((button, n) => button.classList.toggle("first", button.offsetTop !== buttons[n - 1]?.offsetTop));
    }
    this.ribbons();
  }

  /** From each source to the answer, as wide as its measured part of the chosen word. */
  ribbons() {
    const svg = this.find(".ribbons");
    svg?.replaceChildren();
    if (!svg || !this.word?.measured || !this.find(".cards")) return;
    const origin = svg.getBoundingClientRect();
    const box = (element) => {
      const { left, right, top, bottom } = element.getBoundingClientRect();
      return { left: left - origin.left, right: right - origin.left, y: (top + bottom) / 2 - origin.top, top, bottom };
    };
    const band = (kind, value, x0, y0, x1, y1, faint) => {
      const half = (Math.abs(value) * RIBBON) / 2;
      const x = (x0 + x1) / 2;
      const there = `M${x0} ${y0 - half}C${x} ${y0 - half} ${x} ${y1 - half} ${x1} ${y1 - half}`;
      const back = `V${y1 + half}C${x} ${y1 + half} ${x} ${y0 + half} ${x0} ${y0 + half}Z`;
      svg.append(h(`path.${value < 0 ? "against" : kind}${when(faint, "faint")}`, { d: there + back }));
    };
    const [panel, source, list] = [".panel", ".holder > *", ".cards"].map((part) => box(this.find(part)));
    const { y } = box(this.find(".word.chosen .measured"));
    if (this.data.withholds_input) band("input", this.word.measured.values[0], source.right, source.y, panel.left, y, this.pointed);
    const flows = this.all(this.find(".group") ? ".group" : ".card")
      .map((tile) => ({ tile, value: this.owed(this.word, tile), ...box(tile) }))
      .filter((flow) => Math.abs(flow.value) >= LEAST && flow.bottom > list.top + 20 && flow.top < list.bottom - 20);
    let edge = y - (sum(flows.map(({ value }) => Math.abs(value))) * RIBBON) / 2;
    for (const { tile, value, left, y: from } of flows) {
      const width = Math.abs(value) * RIBBON;
      band("neighbors", value, left, from, panel.right, edge + width / 2, this.pointed && this.pointed !== tile);
      edge += width;
    }
  }

  // The keyboard: Tab goes from part to part, and the arrows go through words and cards.

  tabStop(tile) {
    for (const button of this.all(".cover, .more")) button.tabIndex = tile.contains(button) ? 0 : -1;
  }

  moveFocus(event) {
    const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    const kind = [".word", ".cover", ".more"].find((selector) => event.target.matches(selector));
    if (!step || !kind || event.altKey || event.metaKey) return;
    event.preventDefault();
    const siblings = this.all(kind);
    siblings[siblings.indexOf(event.target) + step]?.focus();
  }
}
