// Tells the server whether the screen is as narrow as a phone's, but only when the server has it wrong.
export default function ({ data, setStateValue }) {
  const phone = matchMedia("(max-width: 640px)");
  const tell = () => phone.matches !== data.narrow && setStateValue("narrow", phone.matches);
  tell();
  phone.addEventListener("change", tell);
  return () => phone.removeEventListener("change", tell);
}
