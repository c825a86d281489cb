// Teach: files wait in a strip, and the chosen one is annotated. A folder or a zip becomes an import job.
import { jobList } from "../manage/jobs.js";
import { photograph } from "../media/camera.js";
import { fill, h } from "../ui/dom.js";
import { acceptFiles, chooseButton, dropZone } from "../ui/files.js";
import { button, heading } from "../ui/parts.js";
import { importArchives, isArchive } from "./archive.js";
import { importSummary } from "./import-summary.js";
import { uploads } from "./uploads.js";

export function teachPage(context) {
  const { collection, medium, signal } = context;
  const imports = jobList(context, ["import"], { summary: (job) => importSummary(context, job) });
  const [tools, zone] = [h("div.row"), h("div.slot")];
  acceptFiles(receive, signal);
  const bench = uploads(context, showWaysIn);
  showWaysIn();
  return [
    heading("Teach", `What you teach to ${collection.name} is recognised at once, without training.`, tools),
    zone, bench.element, imports.element,
  ];

  function showWaysIn() {
    fill(tools, !bench.element.hidden && choices("plain"));
    fill(zone, bench.element.hidden && dropZone("teach", `Drop ${medium.noun}s, a folder or a zip`,
      "One good example is enough to start. A folder or a zip holds one folder for each label, or a list: CSV, COCO, YOLO or Pascal VOC.",
      choices("primary")));
  }

  function choices(kind) {
    const takePhoto = async () => receive([{ path: "", file: await photograph() }].filter(({ file }) => file));
    return [
      chooseButton("Choose files", { multiple: true, accept: `${medium.accept},.zip` }, receive, { icon: "upload", kind }),
      chooseButton("Choose a folder", { webkitdirectory: true }, receive, { icon: "folder" }),
      !medium.sound && button("Camera", takePhoto, { icon: "camera" }),
    ];
  }

  async function receive(entries) {
    if (isArchive(entries)) return importArchives(context, entries, imports);
    if (entries.length) bench.add(entries.map(({ file }) => file));
  }
}
