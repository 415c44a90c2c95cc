// A function in JavaScript: one line of JSON in, one line out. What it writes to stderr is the step's log.
require("node:readline")
  .createInterface({ input: process.stdin })
  .on("line", (line) => {
    const { id, input } = JSON.parse(line);
    const matches = input.phrases.filter((phrase) => input.title.toLowerCase().includes(phrase));
    console.error(`${matches.length} of ${input.phrases.length} phrases`);
    console.log(JSON.stringify({ id, output: { matches } }));
  });
