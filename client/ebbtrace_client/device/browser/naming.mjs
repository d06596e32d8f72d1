// Matching the names that an app gives to those of the model.

export function itemKey(name) {
  return name
    .normalize("NFC")
    .trim()
    .replace(/\s+/g, " ")
    .replace(/^([0-9]+)\.0$/, "$1");
}

// Reduce a concept's name to what its spellings share, as ebbtrace does for a log.
export function nameKey(written) {
  const name = itemKey(written);
  const titled = name
    .toLowerCase()
    .replace(/(?<!\p{Cased})\p{Cased}/gu, (first) => first.toUpperCase());
  const isTyped =
    /[ @]/.test(name) || [name.toLowerCase(), name.toUpperCase(), titled].includes(name);
  if (!isTyped || !/\p{L}{3}/u.test(name)) return name;
  const narrow = name.replace(/[！-～]+/g, (wide) => wide.normalize("NFKC"));
  const straight = narrow.replace(/[‘’]/g, "'").replace(/[“”]/g, '"').replace(/[–—]/g, "-");
  // Going through upper case makes ß and ss alike, but a dotless ı must stay as it is.
  return straight.replace(/[^ı]+/g, (part) => part.toUpperCase().toLowerCase()).replace(/\.$/, "");
}

// Give a function that spells a name as it is `listed`, if it resembles just one that is.
export function matcher(listed, key) {
  const [exact, alike] = [new Set(listed), new Map()];
  return (name) => {
    if (exact.has(name)) return name;
    if (!alike.size)
      for (const each of listed) alike.set(key(each), alike.has(key(each)) ? null : each);
    return alike.get(key(name)) ?? name;
  };
}
