// Clicks a button, and gives the seconds until the figure shows something else.
async (button, figure) => {
  const drawn = () =>
    [...document.querySelectorAll(`${figure} :is(.barlayer path, .imagelayer image)`)]
      .map((mark) => mark.getAttribute("d") ?? mark.getAttribute("href"))
      .join("");
  const before = drawn();
  const started = performance.now();
  button.click();
  do {
    await new Promise(requestAnimationFrame);
    if (performance.now() - started > 20_000) throw new Error("The figure was not redrawn.");
  } while (["", before].includes(drawn()));
  return (performance.now() - started) / 1000;
}
