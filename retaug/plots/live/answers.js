// Where a View gets its answers: from the app's server, or from those that stored.py wrote down.

/** The value that a patch of stored.py makes of an old one. */
function patched(old, patch) {
  if (Array.isArray(patch)) return patch[0];
  const changed = Array.isArray(old) ? [...old] : { ...old };
  for (const [key, inner] of Object.entries(patch)) changed[key] = patched(old[key], inner);
  return changed;
}

function unpacked(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** Answers a view's drops and its Undo, with no model. A subset's key lists the places kept. */
class StoredAnswers {
  constructor(view, stored) {
    this.view = view;
    this.stored = stored;
    this.subsets = new Set(stored.subsets);
    this.patches = unpacked(stored.patches);
    const read = (stored.first.cards ?? []).filter(isRead);
    this.ids = read.sort((a, b) => a.place - b.place).map((card) => card.id);
    this.steps = [...new Set([this.keyOf(this.ids), stored.opens_on])]; // the keys that led here
    view.offers = (ids) => ids.every((id) => this.ids.includes(id)) && this.subsets.has(this.keyOf(ids));
    this.show();
  }

  keyOf(ids) {
    return [...this.ids.keys()].filter((place) => ids.includes(this.ids[place])).join(",");
  }

  receive(name, value) {
    if (name === "undo") this.steps.length = Math.max(this.steps.length - value, 1);
    else if (name !== "read" || !this.view.offers(value)) return;
    else if (this.keyOf(value) === this.steps[0]) this.steps.length = 1;
    else if (this.keyOf(value) !== this.steps.at(-1)) this.steps.push(this.keyOf(value));
    this.show();
  }

  async show() {
    const patches = this.steps.length > 1 ? await this.patches : {};
    const data = patched(this.stored.first, patches[this.steps.at(-1)] ?? {});
    const state = {
      steerable: this.subsets.size > 1,
      some_drops: this.subsets.size < 2 ** this.ids.length,
      undoable: this.steps.length - 1,
      pinned: this.steps.length > 1 && "retaug" in document.body.dataset && { refusals: [] }, // not in a notebook
    };
    this.view.update({ ...data, ...state }, (name, value) => this.receive(name, value));
  }
}

/** Shows a view's data, or a stored view. `send` takes the user's clicks to a server. */
function present(parent, data, send) {
  parent.view ??= new View(parent);
  if (!data.patches) parent.view.update(data, send);
  else if (parent.answers?.stored.patches !== data.patches) parent.answers = new StoredAnswers(parent.view, data);
}

/** In a page or a notebook, where no server listens. */
function embed(id, data, style) {
  const shadow = document.getElementById(id).attachShadow({ mode: "open" });
  shadow.append(h("style", null, style));
  present(shadow, data);
}

/** As a Streamlit component, which is called again whenever its data change. */
export default function ({ data, parentElement, setTriggerValue }) {
  present(parentElement, data.json ? JSON.parse(data.json) : data, setTriggerValue);
}
