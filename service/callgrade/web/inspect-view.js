// The Inspect view: classifies uploaded recordings without storing them.
import { fetchBlob, fetchJson } from "./api.js";
import { createField, createHeading, renderAsync } from "./components.js";
import { createElement } from "./dom.js";
import { fetchCatalog } from "./findings.js";
import { renderVerdict } from "./verdict-view.js";

const EXAMPLE_FILE_NAMES = {
  "Two-leg call": "call.wav",
  Noisy: "noisy.wav",
  Reverberant: "reverberant.wav",
  Choppy: "choppy.wav",
  Quiet: "quiet.wav",
  Clean: "clean.wav",
};
const FORMATS = ["ulaw", "alaw", "sln", "sln16", "gsm", "g722", "opus", "g729"];

/**
 * Renders the Inspect view.
 * @returns {HTMLElement}
 */
export function renderInspectView() {
  const resultsContainer = createElement(".results");
  const formatSelect = createElement(
    "select",
    createElement("option", { value: "" }, "Automatic"),
    FORMATS.map((format) => createElement("option", format)),
  );
  // Files are uploaded sequentially, so that a large selection does not overload the server.
  let uploadQueue = Promise.resolve();

  function enqueueFiles(files) {
    const format = formatSelect.value;
    const cards = [];
    for (const file of files) {
      const card = createElement(
        "article.card",
        createElement("p.muted", `${file.name} is queued…`),
      );
      cards.push(card);
      uploadQueue = uploadQueue.then(() =>
        renderAsync(card, () => renderFileVerdict(file, format), `Classifying ${file.name}…`),
      );
    }
    resultsContainer.prepend(...cards);
  }

  async function enqueueExample(fileName) {
    const wav = await fetchBlob(`web/examples/${fileName}`);
    enqueueFiles([new File([wav], fileName)]);
  }

  function handleFileSelection({ target: input }) {
    enqueueFiles(input.files);
    input.value = ""; // Otherwise selecting the same file again fires no change event.
  }

  function handleDrop(event) {
    event.preventDefault();
    enqueueFiles(event.dataTransfer.files);
  }

  const exampleButtons = Object.entries(EXAMPLE_FILE_NAMES).map(([title, fileName]) =>
    createElement("button", { onclick: () => enqueueExample(fileName) }, title),
  );
  return createElement(
    "div",
    { ondrop: handleDrop, ondragover: (event) => event.preventDefault() },
    createHeading("Why did this call sound bad?", "Nothing that you inspect here is stored."),
    createElement(
      "label.drop-zone",
      createElement("input.visually-hidden", {
        type: "file",
        multiple: true,
        onchange: handleFileSelection,
      }),
      createElement("strong", "Drop recordings or packet captures here, or choose files"),
      createElement("span.muted", "WAV, MP3, Opus, FLAC, WebM, Asterisk formats, pcap and more"),
    ),
    createElement(
      ".toolbar",
      createElement(".chips", createElement("span.muted", "Try an example"), exampleButtons),
      createField("Format", formatSelect),
    ),
    resultsContainer,
  );
}

async function renderFileVerdict(file, format) {
  const body = new FormData();
  body.set("file", file);
  let verdict;
  try {
    verdict = await fetchJson("classify", { method: "POST", body, query: { format } });
  } catch (cause) {
    throw new Error(`${file.name}: ${cause.message}`, { cause });
  }
  const fetchWav = ({ channel }) =>
    fetchBlob("audio", { method: "POST", body, query: { format, channel } });
  return renderVerdict(file.name, verdict, await fetchCatalog(), fetchWav);
}
