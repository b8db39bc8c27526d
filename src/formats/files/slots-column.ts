/** An export's last column. In the first row it holds the namespace's names, as JSON, so that `import` restores them. */
export const SLOTS_COLUMN = '_slots';
