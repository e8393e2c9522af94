package bedrock_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/gyregraph/gyre/chat/anthropic"
	"github.com/gyregraph/gyre/chat/bedrock"
)

func Example() {
	// Most programs get this from LoadDefaultConfig, in the AWS SDK's module config.
	awsConfig := aws.Config{
		Region: "eu-west-1",
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "…", SecretAccessKey: "…"}, nil
		}),
	}
	runtime, err := bedrock.New(awsConfig)
	if err != nil {
		log.Fatal(err)
	}
	model, err := anthropic.New(runtime.Claude(anthropic.Config{Model: "eu.anthropic.claude-sonnet-5-5"}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Describe().Address)
	// Output: bedrock-runtime.eu-west-1.amazonaws.com:443
}
