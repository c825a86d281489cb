// What a verdict on a group sends for each of its queries.

// More photos of one thing add little but time. The others become tests.
export const MOST_TAUGHT = 5;

const boxOf = ({ x, y, width, height, polygon }, label) => ({ label, x, y, width, height, polygon });
const showing = (label, box) => (box ? { boxes: [boxOf(box, label)] } : { labels: [label] });
export const guessedBox = (query) => query.guess?.boxes[0];

/** The label that these queries were taken for, if at least half of them were. */
export function commonGuess(queries) {
  const byLabel = Map.groupBy(queries.filter((each) => each.guess), (each) => each.guess.label);
  return [...byLabel].find(([, own]) => 2 * own.length >= queries.length)?.[0];
}

export const confirming = (label, { history, collection }) => async (query) => {
  if (query.status !== "recognized") return showing(label, query.guess?.label === label ? guessedBox(query) : query.box);
  // It is found already, so it is only a test: of all that was found in it.
  const passes = ({ score }) => score >= collection.threshold;
  const found = (await history.query(query.id)).answer.labels.filter((each, at) => !at || passes(each));
  const boxes = found.flatMap((each) => each.boxes.filter(passes).map((box) => boxOf(box, each.label)));
  return { boxes, labels: found.filter((each) => !each.boxes.some(passes)).map((each) => each.label), teach: false };
};

export const relabelling = (label) => (query) => showing(label, guessedBox(query) ?? query.box);
export const teaching = (label) => (query) => showing(label, query.box);

/** Where nothing was guessed, a counter-example would have nothing to correct. */
export const dismissing = (query) =>
  ({ background: true, boxes: guessedBox(query) ? [boxOf(guessedBox(query), null)] : [], teach: Boolean(query.guess) });

/** Review each query as `say(query)` has it, and add its id to `done`. Resolves to how many were taught. */
export async function judge(history, queries, say, mayTeach, done) {
  let taught = 0;
  for (const query of queries) {
    const said = await say(query);
    const teach = mayTeach && said.teach !== false && taught < MOST_TAUGHT;
    const reply = await history.review(query.id, { ...said, teach }).catch((error) => {
      if (error.status === 404) return null; // It was forgotten meanwhile.
      // A blank or blurred photo has nothing to learn from, and is a test all the same.
      if (error.status === 422 && teach) return history.review(query.id, { ...said, teach: false });
      throw error;
    });
    if (reply) done.push(query.id);
    if (reply?.review.teach) taught++;
  }
  return taught;
}
