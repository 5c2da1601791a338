// Plotly takes a touch on a plot for the start of a drag, and the page then stands still. Kept from Plotly, a
// swipe scrolls the page, and a tap reaches the plot as the mouse click that the browser makes of it.
const keepFromPlotly = (event) => event.target.closest(".draglayer") && event.stopPropagation();
document.addEventListener("touchstart", keepFromPlotly, { capture: true, passive: true });

// Tells the server whether the screen is as narrow as a phone's, but only when the server has it wrong.
export default function ({ data, setStateValue }) {
  const phone = matchMedia("(max-width: 640px)");
  const tell = () => phone.matches !== data.narrow && setStateValue("narrow", phone.matches);
  tell();
  phone.addEventListener("change", tell);
  return () => phone.removeEventListener("change", tell);
}
