// Draws each chart when it comes into view, in the reader's colours and for the reader's screen.
const axis = { gridcolor: "#8883", zerolinecolor: "#8886" };
const clear = "rgba(0,0,0,0)";
const font = { family: "system-ui, sans-serif", color: getComputedStyle(document.body).color };
const template = { layout: { paper_bgcolor: clear, plot_bgcolor: clear, font, xaxis: axis, yaxis: axis } };

function prepare(place) {
  const { data, frames, config, ...layouts } = JSON.parse(place.querySelector("script").textContent);
  const layout = matchMedia("(max-width: 640px)").matches ? layouts.phone : layouts.layout;
  place.style.minHeight = `${layout.height}px`;
  return () => Plotly.newPlot(place, { data, frames, layout: { ...layout, template }, config: { ...config, responsive: true } });
}

const waiting = new Map([...document.querySelectorAll(".chart")].map((place) => [place, prepare(place)]));
function show(place) {
  waiting.get(place)?.();
  waiting.delete(place);
}
const watcher = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => show(entry.target)),
  { rootMargin: "600px" },
);
waiting.forEach((_, place) => watcher.observe(place));
addEventListener("beforeprint", () => [...waiting.keys()].forEach(show));

// Shows the question that the reader picks, which then plays.
for (const menu of document.querySelectorAll(".examples + select")) {
  menu.onchange = () => [...menu.previousElementSibling.children].forEach((example, index) => (example.hidden = index !== menu.selectedIndex));
}
