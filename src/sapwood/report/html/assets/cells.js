// Reading a field of the form. A reader gives the encoded `cell` and its `words`, or a `refusal`.
// It takes only what `predict` is sure to read alike, as fields.py explains.
const readField = (() => {
  const NUMBER = /^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,3})?$/i;
  const MAYBE_THOUSANDS = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/;
  const LONGEST = 2n ** 63n - 1n;
  const MOMENT =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?:(:\d\d)(?:\.(\d{1,6}))?)? ?(Z|UTC|[+-]\d\d:\d\d)?)?$/;
  const CLOCK = /^(\d{1,7}):([0-5]\d)(?::([0-5]\d))? ?(?:([ap])m)?$/i;
  const gapRefusal = (text) => ({ refusal: `${text} marks a gap in this table. Leave the field blank.` });

  function number(text, { mark, isMarkSure, gapNumbers, gapRanges }) {
    const cell = Number(text.replace(mark, "."));
    if (!NUMBER.test(text) || text.includes(mark === "." ? "," : ".") || !isFinite(cell)) {
      const name = mark === "." ? "point" : "comma";
      return { refusal: `Type a number such as 1234${mark}5, with a decimal ${name}, no thousands mark and no unit.` };
    }
    if (MAYBE_THOUSANDS.test(text) && !isMarkSure)
      return { refusal: `${text} can be read in two ways. Type ${text.replace(mark, "")} or ${text}0.` };
    const isInGap = gapRanges.some(([low, high]) => (low ?? cell) <= cell && cell <= (high ?? cell));
    return isInGap || gapNumbers.includes(cell) ? gapRefusal(text) : { cell, words: text };
  }

  function long(text, { gapNumbers }) {
    const cell = /^[+-]?\d+$/.test(text) ? BigInt(text) : null;
    if (cell === null || cell > LONGEST || cell < -LONGEST)
      return { refusal: "Type a whole number in digits alone, between −9.2e18 and 9.2e18." };
    return gapNumbers.includes(Number(cell)) ? gapRefusal(text) : { cell, words: text };
  }

  // In seconds.
  function clock(text, reading) {
    if (NUMBER.test(text)) return number(text, reading);
    const [, first, middle, last, half] = text.toLowerCase().match(CLOCK) ?? [];
    if (!first || (half && first > 12))
      return { refusal: "Type a time such as 8:30, 8:30:15 PM or 34:00:00, or a number of seconds." };
    const minutes = (half ? (first % 12) + 12 * (half === "p") : +first) * 60 + +middle;
    const cell = reading.minutesFirst && !last && !half ? minutes : minutes * 60 + +(last ?? 0);
    return reading.gapNumbers.includes(cell) ? gapRefusal(text) : { cell, words: `${text} (${cell} seconds)` };
  }

  // In UTC microseconds.
  function moment(text, { kind }) {
    const [, day, time, second = ":00", fraction = "", zone = "Z"] = text.match(MOMENT) ?? [];
    const clock = `${day}T${time ?? "00:00"}${second}`;
    const utc = new Date(clock + zone.replace("UTC", "Z"));
    // A browser would take 30 February for a day in March.
    const exists = new Date(`${clock}Z`).toJSON()?.startsWith(clock) && utc.getUTCFullYear() > 0;
    if (!exists || day.startsWith("0000") || (time && kind === "date")) {
      const example = kind === "date" ? "date, as in 2024-01-31" : "date and time, as in 2024-01-31 14:30";
      return { refusal: `Type a whole ${example}.` };
    }
    const cell = Number(BigInt(utc.getTime()) * 1000n + BigInt(fraction.padEnd(6, "0")));
    const inUtc = `${utc.toJSON().slice(0, -5).replace("T", " ")}${fraction && "."}${fraction} UTC`;
    return { cell, words: kind === "date" ? day : inUtc };
  }

  // Letter case is ignored, unless that would confuse a level with its twin.
  function category(text, { twins }, field) {
    const options = [...(field.list?.options ?? [])];
    const alike = options.filter(({ value }) => value.toLowerCase() === text.toLowerCase());
    const option = alike.find(({ value, dataset }) => value === text || !twins.includes(+dataset.code));
    if (option) return { cell: Number(option.dataset.code), words: option.value };
    return { refusal: "Choose from the list. For any other value, leave the field blank: the tree treats the two alike." };
  }

  const choice = (code, _, field) => ({ cell: Number(code), words: field.selectedOptions[0].text });
  const READERS = { number, long, clock, date: moment, datetime: moment, category, choice };

  return (field) => {
    const [text, reading] = [field.value.trim(), JSON.parse(field.dataset.reading)];
    if (text === "") return { cell: null };
    if (reading.gapWords?.includes(text)) return gapRefusal(text);
    return READERS[reading.kind](text, reading, field);
  };
})();
