/**
 * Any bytes are valid Windows-1252, so only the words can show that a text is in another encoding. Windows-1250's "Dvořák"
 * reads as "Dvoøák", which no Western language would write. A detector's statistics say nothing about a few names.
 *
 * This never chooses an encoding. It only finds the doubt, for which the input is refused.
 */

/** The encodings that also have accents among Latin letters: Central European, Turkish and Baltic. */
export const RIVAL_ENCODINGS = ['windows-1250', 'windows-1254', 'windows-1257'] as const;

/** So many different words are judged. */
const WORDS_MAX = 5000;
const WORD_LENGTH_MAX = 64;
/** Western text has a few odd words, such as typing errors and foreign names. Text of a rival has far more. */
const ODD_SHARE_MIN = 0.2;

/** The letters beyond ASCII of French, Spanish and Catalan, Portuguese, Italian, German, the Nordic languages, and Icelandic. */
const ALPHABETS = [
  'àâæçèéêëîïôœùûüÿ',
  'àáçèéíïñòóúü',
  'àáâãçéêíóôõúü',
  'àèéìíîòóùú',
  'äéößü',
  'äåæéöøüšž',
  'áæðéíóöúýþ',
];

/** Letters and signs where no Western word has them. The comments give what the rivals have there. */
const ODD_SPELLINGS = new RegExp(
  [
    // Ť, Ź and ť, in bytes that Windows-1252 leaves unused
    /[\x81\x8d\x8f\x90\x9d]/,
    // ł, ą, ż, ş, ľ, ź inside a word, at its start, and at its end
    /[a-zà-ÿ][£¥¯³¹¼¾¿ªºÿ][a-zà-ÿ]|^[£¥¯ª¼³¹¾][a-zà-ÿ]{3}|^º[a-zà-ÿ]{3}|[a-zà-ÿ]{3}[³¹¿¾]$/,
    // č, ć and ď
    /è[aeiouyk]|^è(?![rmv]e)|[^a-z]è$|iæ|[aeouy]æ$|^ï|aïa/,
    // ě, ů and ň
    /[ìù][a-zà-ÿ]|[^i]eò$/,
    // ń, ś and ő
    /ñ(?![aeiouáéíóú])|œ(?![ui])|õ(?!e)/,
    // ř
    /[ao]ø[^y]|ø[iíáé]$|^[pt]øe[ds]/,
    // Romanian ă, ţ and ş
    /ã[^eios]|^[a-z]+þ[a-zãý]*$|^ºi$/,
    // Turkish ı, ş and ğ, and Baltic š and ē
    /^ð|þ(?![aeiouyáéíóúýæöjrv])|ý.*ý|^ý[^mr]|[a-z]{3}ý$|ç[b-df-hj-np-tv-z]/,
    // Another script
    /^[à-ÿ]{3,}$/,
  ]
    .map(({ source }) => source)
    .join('|'),
);

/** Runs of letters, and of the signs that are letters in a rival. Punctuation such as `’` and `–` ends a word. */
const WORD_CHARACTER = 'A-Za-zÀ-ÖØ-öø-ÿŠšŒœŽžŸ£¥¯³¹¼¾¿ªº\x81\x8d\x8f\x90\x9d';
const WORD = new RegExp(`[A-Za-z]*(?![A-Za-z])[${WORD_CHARACTER}]{1,${WORD_LENGTH_MAX}}`, 'y');
/** A word says nothing if its letters are those that Windows-1250 has in the same place. */
const TELLING = /[^a-záâäçéëíîóôöúüßšž]/i;
const BEYOND_ASCII = /[^\0-\x7f]/g;
const LAST_WORD = new RegExp(`[${WORD_CHARACTER}]*$`);

function isOdd(word: string): boolean {
  const lower = word.toLowerCase();
  const letters = lower.match(/[ß-ÿœšž]/g) ?? [];
  const isOfOneLanguage = ALPHABETS.some((alphabet) => letters.every((letter) => alphabet.includes(letter)));
  return !isOfOneLanguage || ODD_SPELLINGS.test(lower);
}

/** Collects the words beyond ASCII of a text that was read as Windows-1252. */
export class WesternSpelling {
  readonly #words = new Set<string>();
  /** The end of the text so far, where a word may be cut short. */
  #rest = '';

  add(more: string, isLast: boolean): void {
    if (this.#words.size >= WORDS_MAX) return;
    const all = this.#rest + more;
    this.#rest = isLast ? '' : (LAST_WORD.exec(all.slice(-WORD_LENGTH_MAX))?.[0] ?? '');
    const text = all.slice(0, all.length - this.#rest.length);
    BEYOND_ASCII.lastIndex = 0;
    while (this.#words.size < WORDS_MAX && BEYOND_ASCII.test(text)) {
      let start = BEYOND_ASCII.lastIndex - 1;
      const first = Math.max(0, start - WORD_LENGTH_MAX);
      while (start > first && /[A-Za-z]/.test(text[start - 1] as string)) start--;
      WORD.lastIndex = start;
      const word = WORD.exec(text)?.[0];
      if (word === undefined) continue;
      if (word.length > 1 && TELLING.test(word)) this.#words.add(word);
      BEYOND_ASCII.lastIndex = WORD.lastIndex;
    }
  }

  /** An odd word, if too many are. */
  findDoubt(): string | undefined {
    const odd = [...this.#words].filter(isOdd);
    return odd.length >= ODD_SHARE_MIN * this.#words.size ? odd[0] : undefined;
  }
}
