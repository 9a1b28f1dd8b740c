// The filters of the report. Without this script, the page shows every image.
const form = document.querySelector("form");
const cards = [...document.querySelectorAll("section")].map((element) => ({
  element,
  patient: element.dataset.patient.toLowerCase(),
  image: element.querySelector("h3").firstChild.textContent.toLowerCase(),
  grade: Number(element.dataset.grade),
  kinds: element.dataset.kinds.split(" "),
}));

function filter() {
  const [typed, flag, grade] = [form.patient.value.trim().toLowerCase(), form.flag.value, form.grade.value];
  // A whole name shows that patient alone, so that p1 does not bring p10 with it.
  const isWhole = cards.some((card) => card.patient === typed);
  for (const { element, patient, image, kinds, grade: worst } of cards) {
    element.hidden = !(
      (isWhole ? patient === typed : patient.includes(typed) || image.includes(typed)) &&
      (flag === "unflagged" ? !kinds.includes("flagged") : !flag || kinds.includes(flag)) &&
      (grade === "incident" ? kinds.includes(grade) : worst >= Number(grade))
    );
  }
  const shown = cards.filter((card) => !card.element.hidden).length;
  form.querySelector("output").textContent = `${shown} of ${cards.length} images`;
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("pageshow", filter); // the browser restores the filters on the way back from a picture
form.hidden = false;
