// JSON in which a large number stays as it was written. JSON.stringify writes it back exactly.

/** An older browser cannot do that. There a rounded number says so, and none may be sent back. */
export const IS_EXACT = Boolean(JSON.rawJSON);

export const parse = (text) =>
  JSON.parse(text, (_, value, context) => {
    if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
    return IS_EXACT ? JSON.rawJSON(context.source) : `about ${value}`;
  });

export const typeOf = (value) => (JSON.isRawJSON?.(value) ? "number" : typeof value);
