// Marking a typed answer. Only the way of typing is forgiven, and nothing is worked out: the
// question may be to simplify 2/4, or to write 1/2 as a decimal.

const AROUND_A_NUMBER = /^([^\d.,+-]*)([+-]?) ?([\d.,](?:[\d.,' ]*\d)?)(\D*)$/u;
const GROUPED = /^[1-9]\d{0,2}(?:([.,' ])\d{3}(?:\1\d{3})*|(?:,\d\d)+,\d{3})$/;

/** Say whether `typed` is one of `answers`. `locale` decides what 1,250 and 1.250 mean. */
export function isRight(typed, answers, locale) {
  const parts = new Intl.NumberFormat(locale).formatToParts(0.5);
  const thousands = parts.some(({ value }) => value === ",") ? "." : ",";
  const given = plain(typed);
  const number = asNumber(given, thousands);
  return answers.map(plain).some((answer) => {
    if (closedUp(answer) === closedUp(given)) return true;
    // An answer such as 007 is a code, whose zeros matter.
    if (number === null || /^\D*0\d/.test(answer.replace(/^\D*[.,]/, "0."))) return false;
    // A point in the course is a decimal point, wherever the learner lives.
    return number === asNumber(answer, thousands === "," ? "," : null);
  });
}

// NFKC of the whole text would turn 2² into 22, and 1½ into 11/2.
function plain(text) {
  return text
    .replace(/[\uff01-\uff9f]+/g, (wide) => wide.normalize("NFKC"))
    .replace(/[¼-¾⅐-⅞]/g, (fraction) => ` ${fraction.normalize("NFKC")}`)
    .replace(/\p{Nd}/gu, digitValue)
    .replace(/[\u00ad\u200b\u200e\u200f\ufeff]/g, "")
    .replace(/[\u2010-\u2014\u2212]/g, "-")
    .replace(/[\u2044\u2215]/g, "/")
    .replace(/\u066b/g, ".")
    .replace(/[‘’]/g, "'")
    .replace(/[“”]/g, '"')
    .replace(/\s+/g, " ")
    .trim()
    .replace(/(?<=[^.])\.$/, "") // A phone adds a full stop after two spaces.
    .toLowerCase()
    .normalize("NFC");
}

// Unicode keeps each script's digits together, from 0 to 9.
function digitValue(digit) {
  let before = 0;
  while (/\p{Nd}/u.test(String.fromCodePoint(digit.codePointAt(0) - before - 1))) before++;
  return before % 10;
}

// A space matters between two words or two numbers, as in 1 1/2, and nowhere else.
function closedUp(text) {
  return text.replace(/(?<=[\p{L}\p{M}]) (?=\p{L})|(?<=\d) (?=\.?\d)|( )/gu, (space, idle) =>
    idle ? "" : space,
  );
}

// Give one spelling of a decimal number with its unit, or null if the text is not one.
function asNumber(text, thousands) {
  const [, before, sign, digits, after] = AROUND_A_NUMBER.exec(text) ?? [];
  if (!digits) return null;
  const grouping = GROUPED.exec(digits);
  const mayBeDecimal = /^\d*[.,]\d+$/.test(digits) && grouping?.[1] !== thousands;
  const [, whole, point, decimals] =
    (grouping && !mayBeDecimal ? null : /^(.*)([.,])(\d+)$/.exec(digits)) ?? [, digits, "!", ""];
  if (!/^\d*$/.test(whole) && (!GROUPED.test(whole) || whole.includes(point))) return null;
  const size = `${BigInt(whole.replace(/\D/g, ""))}.${decimals.replace(/(?<!0)0+$/, "")}`;
  const minus = sign === "-" && size !== "0." ? "-" : "";
  return [before.trim(), minus + size, closedUp(after.trim())].join("\n");
}
