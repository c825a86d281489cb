// Every page, with the least role that may open it. One with a title has a tab; the others lie `under` one.
import { collectionsPage } from "./manage/collections.js";
import { copiesPage } from "./manage/copies.js";
import { keysPage } from "./manage/keys.js";
import { labelPage } from "./manage/label.js";
import { labelsPage } from "./manage/labels.js";
import { learnPage } from "./manage/learn.js";
import { modelPage } from "./manage/model.js";
import { referencesPage } from "./manage/references.js";
import { settingsPage } from "./manage/settings.js";
import { recognizePage } from "./recognize/page.js";
import { reviewPage } from "./review/page.js";
import { usagePage } from "./review/usage.js";
import { scansPage } from "./scan/list.js";
import { scanPage } from "./scan/page.js";
import { teachPage } from "./teach/page.js";

export const PAGES = new Map(Object.entries({
  recognize: { title: "Recognise", role: "recognize", show: recognizePage },
  scans: { title: "Scans", icon: "video", role: "read", show: scansPage },
  scan: { under: "scans", role: "recognize", show: scanPage },
  teach: { title: "Teach", role: "write", show: teachPage },
  learn: { title: "Learn", role: "read", show: learnPage },
  review: { title: "Review", role: "read", show: reviewPage },
  labels: { title: "Labels", role: "read", show: labelsPage },
  label: { under: "labels", role: "read", show: labelPage },
  references: { title: "References", role: "read", show: referencesPage },
  copies: { under: "references", role: "read", show: copiesPage },
  model: { title: "Model", role: "read", show: modelPage },
  settings: { title: "Settings", role: "write", show: settingsPage },
}));

export const SERVICE_PAGES = new Map(Object.entries({
  collections: { title: "Collections", role: "recognize", show: collectionsPage },
  usage: { title: "Usage", role: "read", show: usagePage },
  keys: { title: "Keys", icon: "key", role: "admin", show: keysPage },
}));
