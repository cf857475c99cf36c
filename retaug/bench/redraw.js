// Clicks a button, and gives the seconds until every one of the figures shows something else.
async (button, figures) => {
  const drawn = (figure) =>
    [...document.querySelectorAll(`${figure} :is(.barlayer path, .imagelayer image)`)]
      .map((mark) => mark.getAttribute("d") ?? mark.getAttribute("xlink:href") ?? "")
      .join("");
  const before = figures.map(drawn);
  const started = performance.now();
  button.click();
  do await new Promise(requestAnimationFrame);
  while (figures.some((figure, n) => ["", before[n]].includes(drawn(figure))));
  return (performance.now() - started) / 1000;
}
