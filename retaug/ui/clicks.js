// The clicks that the browser answers by itself, or passes on.
window.retaugClicks ??= document.addEventListener("click", (event) => {
  const within = (selector) => event.target.closest(selector);

  // By the second click of a double click, another card may have moved under the pointer.
  if (event.detail > 1 && within('[class*="st-key-remove-"]')) event.stopPropagation();

  if (within('[class*="st-key-open-"] button')) {
    document.querySelector(".st-key-opened").scrollIntoView({ behavior: "smooth" });
  }

  // The browser has already drawn the figure, so the server needs no renderer.
  const save = within('[class*="st-key-save-"]');
  if (!save) return;
  event.stopPropagation(); // or Streamlit would run the page again
  const [, format, filename] = save.className.match(/st-key-save-(svg|png)-(\S+)/);
  const plot = save.closest('[class*="st-key-figure-"]').querySelector(".js-plotly-plot");
  const { width, height } = plot.getBoundingClientRect();
  const paper = getComputedStyle(document.querySelector(".stApp")).backgroundColor;
  const layout = { ...plot.layout, paper_bgcolor: paper };
  const scale = format === "png" ? 3 : 1;
  window.Plotly.downloadImage({ data: plot.data, layout }, { format, filename, width, height, scale });
}, true) ?? true;

// Plotly clicks on the dot that it last saw hovered, and a finger does not hover.
window.retaugTouches ??= document.addEventListener("touchstart", ({ target, touches }) => {
  if (!target.closest(".st-key-figure-map .nsewdrag")) return;
  const { clientX, clientY } = touches[0];
  target.dispatchEvent(new MouseEvent("mousemove", { clientX, clientY }));
}, true) ?? true;
