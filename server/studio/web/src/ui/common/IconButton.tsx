import type { LucideIcon } from "lucide-preact";

interface Props {
  icon: LucideIcon;
  label: string;
  onClick: () => void;
  class?: string;
  disabled?: boolean;
}

export function IconButton({ icon: Icon, label, class: extra = "", ...rest }: Props) {
  return (
    <button type="button" class={`icon ${extra}`} aria-label={label} title={label} {...rest}>
      <Icon />
    </button>
  );
}
