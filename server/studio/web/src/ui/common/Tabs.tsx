interface Props {
  label: string;
  tabs: string[];
  current: string;
  onChange: (tab: string) => void;
}

export function Tabs({ label, tabs, current, onChange }: Props) {
  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    const next = (tabs.indexOf(current) + step + tabs.length) % tabs.length;
    (event.currentTarget as HTMLElement).querySelectorAll("button")[next]?.focus();
    onChange(tabs[next] ?? current);
  }
  return (
    <div class="tabs" role="tablist" aria-label={label} onKeyDown={onKeyDown}>
      {tabs.map((tab) => (
        <button
          key={tab}
          type="button"
          role="tab"
          aria-selected={tab === current}
          tabIndex={tab === current ? 0 : -1}
          onClick={() => onChange(tab)}
        >
          {tab}
        </button>
      ))}
    </div>
  );
}
