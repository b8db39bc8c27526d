/** Three significant digits. */
export const figure = (value) =>
  Number(value.toPrecision(3)).toLocaleString('en-US', { maximumFractionDigits: 6 });
export const whole = (value) => value.toLocaleString('en-US');
export const times = (value) => `${figure(value)}×`;
export const ms = (millis) => `${figure(millis)} ms`;
export const megabytes = (bytes) => `${figure(bytes / 1e6)} MB`;

/** Ours, then each peer's with its ratio to ours. */
export const versus = ([ours, ...peers], format) => [
  format(ours),
  ...peers.map((peer) => `${format(peer)}, ${times(peer / ours)}`),
];

/** In Markdown, as the docs hold it. */
export function printTable(title, header, rows) {
  const widths = header.map((_, column) =>
    Math.max(...[header, ...rows].map((row) => `${row[column]}`.length)),
  );
  const line = (cells) => `| ${cells.map((cell, column) => `${cell}`.padEnd(widths[column])).join(' | ')} |`;
  console.log(
    `\n${title}\n\n${[header, widths.map((width) => '-'.repeat(width)), ...rows].map(line).join('\n')}`,
  );
}
