import { Check, Copy } from 'lucide-react';
import { type ComponentProps, type ReactNode, useEffect, useId, useState } from 'react';

interface ChoiceProps<Key extends string> {
  readonly label: string;
  readonly value: Key;
  /** Their labels, by key. */
  readonly choices: Readonly<Record<Key, string>>;
  readonly onChange: (key: Key) => void;
}

/** Radio buttons, so that the arrow keys work as they do everywhere. */
export function Segments<Key extends string>({
  label,
  value,
  choices,
  onChange,
}: ChoiceProps<Key>): ReactNode {
  const name = useId();
  return (
    <div className="segments" role="radiogroup" aria-label={label}>
      {(Object.entries(choices) as [Key, string][]).map(([key, text]) => (
        <label key={key}>
          <input type="radio" name={name} checked={key === value} onChange={() => onChange(key)} />
          <span>{text}</span>
        </label>
      ))}
    </div>
  );
}

export function Select<Key extends string>({ label, value, choices, onChange }: ChoiceProps<Key>): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <select id={id} value={value} onChange={({ target }) => onChange(target.value as Key)}>
        {/* An address may name something that is not there. Another choice must not seem to be made. */}
        {!Object.hasOwn(choices, value) && (
          <option value={value} disabled>
            {value}
          </option>
        )}
        {Object.entries<string>(choices).map(([key, text]) => (
          <option key={key} value={key}>
            {text}
          </option>
        ))}
      </select>
    </div>
  );
}

export const named = (names: readonly string[]): Record<string, string> =>
  Object.fromEntries(names.map((name) => [name, name]));

export function Input({ label, ...rest }: { readonly label: string } & ComponentProps<'input'>): ReactNode {
  return (
    <label className="field">
      <span>{label}</span>
      <input autoComplete="off" spellCheck={false} {...rest} />
    </label>
  );
}

interface OptionInputProps extends Omit<ComponentProps<'input'>, 'value' | 'onChange'> {
  readonly label: string;
  readonly value: string;
  readonly onChange: (value: string) => void;
}

/** A field for one of a page's options. What is typed takes effect on Enter or when it loses the focus, not at each key. */
export function OptionInput({ value, onChange, ...rest }: OptionInputProps): ReactNode {
  const [typed, setTyped] = useState<string>();
  function commit(): void {
    if (typed !== undefined && typed !== value) onChange(typed);
    setTyped(undefined);
  }
  return (
    <Input
      {...rest}
      value={typed ?? value}
      onChange={({ target }) => setTyped(target.value)}
      onBlur={commit}
      onKeyDown={({ key }) => key === 'Enter' && commit()}
    />
  );
}

/** Gets the text of a form's field by its name, or undefined if that is empty. */
export type ReadField = (name: string) => string | undefined;

interface FormProps {
  readonly className?: string;
  readonly onSubmit: (field: ReadField, form: HTMLFormElement) => void;
  readonly children: ReactNode;
}

export function Form({ className = 'row', onSubmit, children }: FormProps): ReactNode {
  return (
    <form
      className={className}
      onSubmit={(event) => {
        event.preventDefault();
        const data = new FormData(event.currentTarget);
        onSubmit((name) => (data.get(name) as string | null) || undefined, event.currentTarget);
      }}
    >
      {children}
    </form>
  );
}

export function CopyButton({
  label = 'Copy',
  text,
}: {
  readonly label?: string;
  readonly text: string;
}): ReactNode {
  const [isCopied, setCopied] = useState(false);
  useEffect(() => {
    const timer = isCopied ? setTimeout(() => setCopied(false), 1500) : undefined;
    return () => clearTimeout(timer);
  }, [isCopied]);
  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      setCopied(true);
    } catch {
      // Browsers offer the clipboard only to a page with TLS.
      prompt('Copy this:', text);
    }
  }
  return (
    <button type="button" onClick={() => void copy()}>
      {isCopied ? <Check aria-hidden /> : <Copy aria-hidden />}
      {label}
    </button>
  );
}
