import {
  acceptCompletion,
  autocompletion,
  closeBrackets,
  closeCompletion,
  completionKeymap,
} from '@codemirror/autocomplete';
import { defaultKeymap, history, historyKeymap } from '@codemirror/commands';
import { SQLDialect } from '@codemirror/lang-sql';
import { bracketMatching, syntaxHighlighting } from '@codemirror/language';
import { type Diagnostic, setDiagnostics } from '@codemirror/lint';
import type { Text } from '@codemirror/state';
import { EditorView, keymap, lineNumbers, placeholder } from '@codemirror/view';
import { classHighlighter } from '@lezer/highlight';
import { type ReactNode, useEffect, useRef } from 'react';
import { TallyhouseError } from '../../api/request.js';
import { completer, KEYWORDS } from './completion.js';

const DIALECT = SQLDialect.define({
  keywords: KEYWORDS.toLowerCase(),
  backslashEscapes: true,
  identifierQuotes: '"`',
});

/** Tab takes a completion. Enter always starts a line, so it never changes a word that is typed in full. */
const COMPLETION_KEYS = [
  { key: 'Tab', run: acceptCompletion },
  ...completionKeymap.filter(({ key }) => key !== 'Enter'),
];

interface EditorProps {
  readonly sql: string;
  /** The error from running exactly this text. */
  readonly error: unknown;
  readonly tables: readonly string[];
  readonly onChange: (sql: string) => void;
  readonly onRun: (sql: string) => void;
}

/** The server counts columns in code points, and the editor in UTF-16. */
function markError(error: unknown, text: Text): Diagnostic[] {
  if (!(error instanceof TallyhouseError)) return [];
  const { message, details } = error;
  const { line: number, column = 1 } = details;
  if (number === undefined || number > text.lines) return [];
  const line = text.line(number);
  const offset = [...line.text].slice(0, column - 1).join('').length;
  const [word = ''] = /^(\w+|"[^"]*"?|`[^`]*`?|'[^']*'?|.)/u.exec(line.text.slice(offset)) ?? [];
  return [{ from: line.from + offset, to: line.from + offset + word.length, severity: 'error', message }];
}

/** Left to itself, Chromium types over a selection with an inline style, which the page's policy forbids. */
function typeOverSelection({ inputType, data }: InputEvent, view: EditorView): boolean {
  if (inputType !== 'insertText' || data === null || view.state.selection.main.empty) return false;
  view.dispatch(view.state.replaceSelection(data), { userEvent: 'input.type', scrollIntoView: true });
  return true;
}

export function Editor(props: EditorProps): ReactNode {
  const { sql, error } = props;
  const frame = useRef<HTMLDivElement>(null);
  const editor = useRef<EditorView>(null);
  const latest = useRef(props);
  latest.current = props;

  useEffect(() => {
    const run = (editor: EditorView): boolean => {
      closeCompletion(editor);
      latest.current.onRun(editor.state.doc.toString());
      return true;
    };
    const view = new EditorView({
      parent: frame.current as HTMLDivElement,
      extensions: [
        EditorView.cspNonce.of(
          document.querySelector<HTMLMetaElement>('meta[name=style-nonce]')?.content ?? '',
        ),
        EditorView.contentAttributes.of({ 'aria-label': 'SQL', tabindex: '0' }),
        EditorView.lineWrapping,
        EditorView.domEventHandlers({ beforeinput: typeOverSelection }),
        EditorView.updateListener.of(
          ({ docChanged, state }) => docChanged && latest.current.onChange(state.doc.toString()),
        ),
        [
          lineNumbers(),
          history(),
          closeBrackets(),
          bracketMatching(),
          placeholder('SELECT count() FROM _all'),
        ],
        [DIALECT.language, syntaxHighlighting(classHighlighter)],
        autocompletion({
          override: [completer(() => latest.current.tables)],
          icons: false,
          defaultKeymap: false,
        }),
        keymap.of([{ key: 'Mod-Enter', run }, ...COMPLETION_KEYS, ...defaultKeymap, ...historyKeymap]),
      ],
    });
    editor.current = view;
    return () => view.destroy();
  }, []);
  useEffect(() => {
    const view = editor.current as EditorView;
    if (view.state.doc.toString() !== sql)
      view.dispatch({ changes: { from: 0, to: view.state.doc.length, insert: sql } });
    view.dispatch(setDiagnostics(view.state, markError(error, view.state.doc)));
  }, [sql, error]);

  return <div className="editor" ref={frame} />;
}
