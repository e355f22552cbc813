package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dedupconsumer/dedupconsumer/internal/spelling"
)

// suggestFlag adds to an unknown flag's error the flag that was probably meant.
func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	given := unknown.GetSpecifiedName()
	meant := spelling.Nearest(given, names)
	if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, given) }); i >= 0 {
		meant = names[i]
	}
	if meant == "" {
		return err
	}
	return fmt.Errorf("%w; did you mean --%s?", err, meant)
}

// noArgs is for a command that takes only flags.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if err := noStrayConfig(cmd, args); err != nil {
		return err
	}
	if args[0] == "true" || args[0] == "false" {
		return fmt.Errorf("unexpected argument %q; join it to its flag, as in --FLAG=%[1]s", args[0])
	}
	return fmt.Errorf("unexpected argument %q; %s takes only flags", args[0], cmd.Name())
}

// noStrayConfig catches a configuration file that lacks its -c.
func noStrayConfig(cmd *cobra.Command, args []string) error {
	flag := cmd.Flags().Lookup("config")
	for _, arg := range args {
		if kind := filepath.Ext(arg); flag != nil && (kind == ".yaml" || kind == ".yml") && !flag.Changed {
			return fmt.Errorf("unexpected argument %q; give a configuration with -c or --config", arg)
		}
	}
	return nil
}

func oneUser(cmd *cobra.Command, args []string) error {
	if err := noStrayConfig(cmd, args); err != nil || len(args) == 1 {
		return err
	}
	return fmt.Errorf("name one user, as in: %s -c dedup.yaml user-42", cmd.CommandPath())
}
