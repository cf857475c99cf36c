// Saves a figure as SVG or PNG. The browser has already drawn it, so the server needs no renderer.
window.retaugDownloads ??= document.addEventListener("click", (event) => {
  const button = event.target.closest('[class*="st-key-save-"]');
  if (!button) return;
  event.stopPropagation(); // or Streamlit would run the page again
  const [, format, filename] = button.className.match(/st-key-save-(svg|png)-(\S+)/);
  const plot = button.closest('[class*="st-key-figure-"]').querySelector(".js-plotly-plot");
  const { width, height } = plot.getBoundingClientRect();
  const paper = getComputedStyle(document.querySelector(".stApp")).backgroundColor;
  const layout = { ...plot.layout, paper_bgcolor: paper };
  const scale = format === "png" ? 3 : 1;
  window.Plotly.downloadImage({ data: plot.data, layout }, { format, filename, width, height, scale });
}, true) ?? true;
