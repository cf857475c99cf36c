// Clicks a button, and gives the seconds until the marks that a selector finds show something else.
async (button, marks) => {
  const drawn = () =>
    [...button.getRootNode().querySelectorAll(marks)]
      .map((mark) => mark.getAttribute("d") ?? mark.getAttribute("src"))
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
