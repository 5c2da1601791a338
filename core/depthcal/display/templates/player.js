// Lets the keyboard work a chart's own layer slider: Tab reaches the chart, and the arrow keys move it.
document.onkeydown = (event) => {
  if (event.key === "Tab") {
    for (const slider of document.querySelectorAll(".js-plotly-plot .slider-container")) {
      const chart = slider.closest(".js-plotly-plot");
      chart.tabIndex = 0;
      chart.role = "group";
      chart.ariaLabel = "A chart. The left and right arrow keys move through the layers.";
    }
  }
  const slider = event.target.layout?.sliders?.[0];
  const step = slider?.steps[slider.active + { ArrowLeft: -1, ArrowRight: 1 }[event.key]];
  if (step) {
    event.preventDefault();
    window.Plotly.animate(event.target, ...step.args);
  }
};
