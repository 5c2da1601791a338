// Streamlit calls this again whenever the content or the theme changes.
export default function ({ parentElement, data }) {
  parentElement.querySelector(".course")?.remove();
  const course = startCourse(parentElement, data.content, Number(data.lesson));
  data.lesson = ""; // a link chooses the lesson only once
  return () => course.remove();
}
