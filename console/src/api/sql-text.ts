export const sqlText = (text: string): string => `'${text.replace(/['\\]/g, '\\$&')}'`;

/** Such a word could be read as a keyword or a value. */
const RESERVED =
  /^(all|and|anti|any|array|as|asc|asof|between|by|case|cast|cross|desc|distinct|else|end|except|false|final|format|from|full|global|group|having|ilike|in|inf|inner|intersect|interval|is|join|left|like|limit|nan|not|null|offset|on|or|order|prewhere|qualify|right|sample|select|semi|settings|then|top|true|union|using|when|where|window|with)$/i;

const isPlainWord = (word: string): boolean => /^[A-Za-z_]\w*$/.test(word) && !RESERVED.test(word);

/** A nested column's name needs no quotes if each of its keys is a plain word. */
export const sqlName = (name: string): string =>
  name.split('.').every(isPlainWord) ? name : `"${name.replace(/["\\]/g, '\\$&')}"`;
