AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Dibs makes things happen once.

Parameters:
  OperatorEmail:
    Type: String
    Default: none
    Description: An address to subscribe to the stack's alarms and default alerts, or none.
  PublicUrl:
    Type: String
    Default: none
    AllowedPattern: '^(none|https://[A-Za-z0-9.-]+)$'
    ConstraintDescription: must be none, or like https://dibs.example.com with no path or final slash
    Description: The URL of a custom domain that you have put in front of the API, or none.
  Architecture:
    Type: String
    Default: arm64
    AllowedValues: [arm64, x86_64]
  CloudWatchAlarms:
    Type: String
    Default: none
    Description: The CloudWatch alarms that become alerts, as a name with * for any text, or none.
  CodeBuildProject:
    Type: String
    Default: none
    Description: The CodeBuild project that dibs.toml names as the orchestrator, or none.
  MailDomain:
    Type: String
    Default: none
    AllowedPattern: '^[a-z0-9.-]+$'
    Description: The domain for which SES receives mail, in lower case, or none.
  MailRuleSet:
    Type: String
    Default: none
    Description: The SES receipt rule set that is already active, to add a rule to, or none.
  AllowedOrigins:
    Type: String
    Default: https://none.invalid
    AllowedPattern: '^https?://[^,/\s]+(,https?://[^,/\s]+)*$'
    Description: The origins whose pages may call the API, with commas between and no final slash.
  LambdaConcurrency:
    Type: Number
    Default: 10
    AllowedValues: [10, 100, 1000]
    Description: >-
      How many functions the account can run at once, rounded down. It sizes the queues' caps and the
      throttles of polls, so that they leave room for heartbeats and alerts. `dibs init` says which fits.
  WaitConcurrency:
    Type: Number
    Default: 0
    MinValue: 0
    Description: >-
      Lambda concurrency to reserve for callers that wait. With 0, which suits a new account,
      a wait lasts at most 2 seconds; otherwise 20.
  RequestsPerSecond:
    Type: Number
    Default: 200
    MinValue: 1
    Description: The API's throttle, for each route that is not polled.
  PollsPerSecond:
    Type: Number
    Default: 20
    MinValue: 1
    Description: >-
      The throttle of each of the four routes that waiting callers poll. Left at 20, it follows
      LambdaConcurrency. Keep it at or below twice the account's Lambda concurrency.
  PollBurst:
    Type: Number
    Default: 4
    MinValue: 1
    Description: How many polls each of those routes takes at once. Left at 4, it follows LambdaConcurrency.
  IndexShards:
    Type: Number
    Default: 4
    MinValue: 1
    MaxValue: 64
    Description: Each takes about 1,000 claims a second. It may be raised later, but never lowered.
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [7, 14, 30, 90, 180, 365]

Mappings:
  # By LambdaConcurrency. A destination that hangs keeps a function running for each message that
  # its queue lets out, so the three caps together stay below what the account can run.
  Capacity:
    "10": {Work: 2, Urgent: 4, Alerts: 2, PollsPerSecond: 20, PollBurst: 4}
    "100": {Work: 40, Urgent: 20, Alerts: 8, PollsPerSecond: 200, PollBurst: 40}
    "1000": {Work: 500, Urgent: 100, Alerts: 8, PollsPerSecond: 2000, PollBurst: 400}

Rules:
  MailNeedsSes:
    RuleCondition: !Not [!Equals [!Ref MailDomain, none]]
    Assertions:
      - AssertDescription: SES receives no mail in this Region. Set MailDomain to none, or use another Region.
        Assert:
          Fn::Not:
            - Fn::Contains:
                - [ap-east-1, ap-east-2, ap-south-2, ap-southeast-4, ap-southeast-5, ap-southeast-6,
                  ap-southeast-7, ca-west-1, eu-central-2, eu-south-2, me-central-1, mx-central-1]
                - !Ref AWS::Region

Conditions:
  ReservesWaits: !Not [!Equals [!Ref WaitConcurrency, "0"]]
  # An update keeps the values that a stack has, so it is the old defaults that mean "not set".
  SetsPollRate: !Not [!Equals [!Ref PollsPerSecond, "20"]]
  SetsPollBurst: !Not [!Equals [!Ref PollBurst, "4"]]
  UsesCodeBuild: !Not [!Equals [!Ref CodeBuildProject, none]]
  HasOperator: !Not [!Equals [!Ref OperatorEmail, none]]
  HasPublicUrl: !Not [!Equals [!Ref PublicUrl, none]]
  TakesAlarms: !Not [!Equals [!Ref CloudWatchAlarms, none]]
  # These Regions have no resource types for receiving mail. One !Or takes ten conditions at most.
  LacksReceiptRules: !Or
    - !Or
      - !Equals [!Ref AWS::Region, ap-east-1]
      - !Equals [!Ref AWS::Region, ap-east-2]
      - !Equals [!Ref AWS::Region, ap-south-2]
      - !Equals [!Ref AWS::Region, ap-southeast-4]
      - !Equals [!Ref AWS::Region, ap-southeast-5]
      - !Equals [!Ref AWS::Region, ap-southeast-6]
      - !Equals [!Ref AWS::Region, ap-southeast-7]
    - !Or
      - !Equals [!Ref AWS::Region, ca-west-1]
      - !Equals [!Ref AWS::Region, eu-central-2]
      - !Equals [!Ref AWS::Region, eu-south-2]
      - !Equals [!Ref AWS::Region, me-central-1]
      - !Equals [!Ref AWS::Region, mx-central-1]
  ReceivesMail: !And [!Not [!Equals [!Ref MailDomain, none]], !Not [!Condition LacksReceiptRules]]
  NeedsRuleSet: !And [!Condition ReceivesMail, !Equals [!Ref MailRuleSet, none]]

Globals:
  Function:
    Runtime: python3.13
    Architectures: [!Ref Architecture]
    Handler: app.handler
    MemorySize: 512
    Timeout: 15
    Layers: [!Ref Core]
    LoggingConfig: {LogGroup: !Ref Logs}
    Environment:
      Variables:
        POWERTOOLS_SERVICE_NAME: !Ref AWS::StackName
        # Lambda purges idle connections. With this the SDK tries again within 50 ms, not 1 s.
        AWS_NEW_RETRIES_2026: "true"
        DIBS_AWS_ENDPOINT: ""  # `sam local invoke` can only set a variable that is declared.
        DIBS_TABLE: !Ref Table
        # It names the API and not its stage, which depends on the function Connect.
        DIBS_SOCKET_URL: !Sub wss://${SocketApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}/watch
        DIBS_TOPIC: !Ref Topic
        DIBS_INDEX_SHARDS: !Ref IndexShards
        DIBS_WORK_QUEUE: !Ref WorkQueue
        DIBS_URGENT_QUEUE: !Ref UrgentQueue
        DIBS_ALERTS_QUEUE: !Ref AlertsQueue
        # The stack does not own these parameters, so an update never overwrites what was pushed.
        DIBS_SETTINGS_PATH: !Sub /dibs/${AWS::StackName}
        # A revocation must get through the outbox and this cache within its minute.
        DIBS_SETTINGS_MAX_AGE: "45"
        DIBS_LONGEST_WAIT: !If [ReservesWaits, "20", "2"]
        # A new account can run 10 functions at once, and held requests must leave most of them free.
        DIBS_MOST_HELD: !If [ReservesWaits, "", "3"]
        DIBS_MAIL_DOMAIN: !If [ReceivesMail, !Ref MailDomain, ""]
        DIBS_MAIL_BUCKET: !If [ReceivesMail, !Ref MailBucket, ""]
        DIBS_DEFAULT_CONFIG: !If
          - ReceivesMail
          - !Sub >-
            {"channels": {"default": {"type": "sns", "topic_arn": "${Topic}"}},
            "inboxes": {"default": {"type": "ses", "domain": "${MailDomain}"}}}
          - !Sub '{"channels": {"default": {"type": "sns", "topic_arn": "${Topic}"}}}'

Resources:
  Core:
    Type: AWS::Serverless::LayerVersion
    Metadata:
      BuildMethod: makefile
    Properties:
      ContentUri: layers/core
      CompatibleRuntimes: [python3.13]
      RetentionPolicy: Delete

  # PyJWT imports `cryptography` wherever it finds it, so only the function that needs it has it.
  Crypto:
    Type: AWS::Serverless::LayerVersion
    Metadata:
      BuildMethod: makefile
    Properties:
      ContentUri: layers/core
      CompatibleRuntimes: [python3.13]
      RetentionPolicy: Delete

  Api:
    Type: AWS::Serverless::HttpApi
    Properties:
      # The functions check API keys themselves. Saying so here spares `sam deploy --guided`
      # from asking about each route.
      Auth: {EnableIamAuthorizer: false}
      # There is no access log. One must leave out the path, since a ping's secret is in it.
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref RequestsPerSecond
        ThrottlingBurstLimit: !Ref RequestsPerSecond
      # A new account runs 10 functions at once and starts 100 a second. Polls must not take them all.
      # Removing a route that is named here fails the update. So never remove or rename one, and add
      # only a route that the last release has, since a rollback would remove a new one.
      RouteSettings:
        "GET /v1/apps/{app}/deployments/{id}":
          ThrottlingRateLimit: !If [SetsPollRate, !Ref PollsPerSecond, !FindInMap [Capacity, !Ref LambdaConcurrency, PollsPerSecond]]
          ThrottlingBurstLimit: !If [SetsPollBurst, !Ref PollBurst, !FindInMap [Capacity, !Ref LambdaConcurrency, PollBurst]]
        "POST /v1/locks/{lock}/holds/{id}/poll":
          ThrottlingRateLimit: !If [SetsPollRate, !Ref PollsPerSecond, !FindInMap [Capacity, !Ref LambdaConcurrency, PollsPerSecond]]
          ThrottlingBurstLimit: !If [SetsPollBurst, !Ref PollBurst, !FindInMap [Capacity, !Ref LambdaConcurrency, PollBurst]]
        "GET /v1/leases/{id}/message":
          ThrottlingRateLimit: !If [SetsPollRate, !Ref PollsPerSecond, !FindInMap [Capacity, !Ref LambdaConcurrency, PollsPerSecond]]
          ThrottlingBurstLimit: !If [SetsPollBurst, !Ref PollBurst, !FindInMap [Capacity, !Ref LambdaConcurrency, PollBurst]]
        "POST /v1/inboxes/{inbox}/leases":
          ThrottlingRateLimit: !If [SetsPollRate, !Ref PollsPerSecond, !FindInMap [Capacity, !Ref LambdaConcurrency, PollsPerSecond]]
          ThrottlingBurstLimit: !If [SetsPollBurst, !Ref PollBurst, !FindInMap [Capacity, !Ref LambdaConcurrency, PollBurst]]
      # SAM adds the routes. Its own CorsConfiguration would take the !Split for the whole block.
      DefinitionBody:
        openapi: "3.0.1"
        info: {version: "1.0", title: !Ref AWS::StackName}
        paths: {}
        x-amazon-apigateway-cors:
          allowOrigins: !Split [",", !Ref AllowedOrigins]
          allowMethods: [DELETE, GET, HEAD, POST, PUT]
          allowHeaders: [authorization, content-type, idempotency-key]
          exposeHeaders: [dibs-poll-after, dibs-version, dibs-watch, retry-after]
          maxAge: 3600

  # Waiters' sockets. Nothing comes in on them, and a send finds out which have closed.

  SocketApi:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Sub ${AWS::StackName}-sockets
      ProtocolType: WEBSOCKET
      RouteSelectionExpression: $request.body.action

  SocketIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref SocketApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${Connect.Arn}/invocations

  SocketRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref SocketApi
      RouteKey: $connect
      AuthorizationType: NONE  # The function checks the ticket.
      Target: !Sub integrations/${SocketIntegration}

  SocketStage:
    Type: AWS::ApiGatewayV2::Stage
    DependsOn: SocketRoute
    Properties:
      ApiId: !Ref SocketApi
      StageName: watch
      AutoDeploy: true
      # A waiter that is refused polls, and tries again later.
      RouteSettings:
        $connect:
          ThrottlingRateLimit: !If [SetsPollRate, !Ref PollsPerSecond, !FindInMap [Capacity, !Ref LambdaConcurrency, PollsPerSecond]]
          ThrottlingBurstLimit: !If [SetsPollBurst, !Ref PollBurst, !FindInMap [Capacity, !Ref LambdaConcurrency, PollBurst]]

  SocketsMayInvokeConnect:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Connect
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${SocketApi}/*

  # Stores

  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: due_shard, AttributeType: S}
        - {AttributeName: due_at, AttributeType: "N"}
        - {AttributeName: list_shard, AttributeType: S}
        - {AttributeName: until, AttributeType: "N"}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: due
          KeySchema:
            - {AttributeName: due_shard, KeyType: HASH}
            - {AttributeName: due_at, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: list
          KeySchema:
            - {AttributeName: list_shard, KeyType: HASH}
            - {AttributeName: pk, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: firing
          KeySchema:
            - {AttributeName: list_shard, KeyType: HASH}
            - {AttributeName: until, KeyType: RANGE}
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: [severity, changed_at]}
      StreamSpecification: {StreamViewType: NEW_AND_OLD_IMAGES}
      TimeToLiveSpecification: {AttributeName: ttl, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      SSESpecification: {SSEEnabled: true}

  DeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: true
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  # Events on which a function failed. Lambda cannot send these to a FIFO queue.
  FailedEvents:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  # Deliver gives up on a destination by itself, within about 125 tries. A message is a dead
  # letter only if Dibs keeps failing on it.
  WorkQueue:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: true
      DeduplicationScope: messageGroup
      FifoThroughputLimit: perMessageGroupId
      SqsManagedSseEnabled: true
      VisibilityTimeout: 180
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 200}

  UrgentQueue:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: true
      DeduplicationScope: messageGroup
      FifoThroughputLimit: perMessageGroupId
      SqsManagedSseEnabled: true
      VisibilityTimeout: 180
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 200}

  AlertsQueue:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: true
      DeduplicationScope: messageGroup
      FifoThroughputLimit: perMessageGroupId
      SqsManagedSseEnabled: true
      VisibilityTimeout: 180
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 200}

  Parked:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      PublicAccessBlockConfiguration:
        {BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true}
      LifecycleConfiguration:
        Rules: [{Status: Enabled, ExpirationInDays: 30}]

  # The stack's alarms go here, and so do alerts that no channel can be given. It has no
  # key because CloudWatch cannot publish to a topic under SNS's own.
  Topic:
    Type: AWS::SNS::Topic

  Operator:
    Type: AWS::SNS::Subscription
    Condition: HasOperator
    Properties: {TopicArn: !Ref Topic, Protocol: email, Endpoint: !Ref OperatorEmail}

  Logs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  # Permissions that several functions share

  ChecksKeys:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ssm:GetParameters
            Resource:
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/dibs/${AWS::StackName}/keyring
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/dibs/${AWS::StackName}/revoked
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/dibs/${AWS::StackName}/config

  ReadsConfig:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ssm:GetParameters
            Resource:
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/dibs/${AWS::StackName}/config
              # Whoever changes a claim stops the work of keys that were revoked.
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/dibs/${AWS::StackName}/revoked

  ReadsCredentials:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ssm:GetParameters
            Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/dibs/${AWS::StackName}/credentials

  KeepsRefreshTokens:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [ssm:GetParameters, ssm:PutParameter]
            Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/dibs/${AWS::StackName}/refresh-tokens/*

  ChangesRows:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:UpdateItem]
            Resource: !GetAtt Table.Arn

  ListsRows:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query]
            Resource: [!GetAtt Table.Arn, !Sub "${Table.Arn}/index/*"]

  QueuesEffects:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sqs:SendMessage
            Resource: [!GetAtt WorkQueue.Arn, !GetAtt UrgentQueue.Arn, !GetAtt AlertsQueue.Arn]

  SendsHints:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: execute-api:ManageConnections
            Resource: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${SocketApi}/watch/POST/@connections/*
          - Effect: Allow
            Action: [dynamodb:Query, dynamodb:DeleteItem]
            Resource: !GetAtt Table.Arn
            Condition: {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": ["watch#*"]}}

  ReadsMail:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: dynamodb:Query
            Resource: !GetAtt Table.Arn
          - !If
            - ReceivesMail
            - Effect: Allow
              Action: s3:GetObject
              Resource: !Sub ${MailBucket.Arn}/parsed/*
            - !Ref AWS::NoValue

  NotifiesThroughAws:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # dibs.toml chooses the topics and the senders, from those of this account.
          - Effect: Allow
            Action: sns:Publish
            Resource: !Sub arn:${AWS::Partition}:sns:*:${AWS::AccountId}:*
          - Effect: Allow
            Action: ses:SendEmail
            Resource: !Sub arn:${AWS::Partition}:ses:${AWS::Region}:${AWS::AccountId}:*

  # The API

  Publish:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/publish
      Policies: [!Ref ChecksKeys, !Ref ChangesRows, !Ref SendsHints]
      Events:
        Publish: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/apps/{app}/deployments"}}
        Redeploy: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/apps/{app}/deployments/{id}/redeploy"}}
        Cancel: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/apps/{app}/deployments/{id}/cancel"}}
        Freeze: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: PUT, Path: "/v1/apps/{app}/freeze"}}
        Unfreeze: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: DELETE, Path: "/v1/apps/{app}/freeze"}}
        Unpublish: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: DELETE, Path: "/v1/apps/{app}"}}

  Heartbeat:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/heartbeat
      Policies: [!Ref ChecksKeys, !Ref ChangesRows, !Ref SendsHints]
      Events:
        BuildHeartbeat: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/apps/{app}/deployments/{id}/heartbeat"}}
        BuildFinish: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/apps/{app}/deployments/{id}/finish"}}
        RunHeartbeat: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/jobs/{job}/runs/{id}/heartbeat"}}
        RunFinish: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/jobs/{job}/runs/{id}/finish"}}
        HoldHeartbeat: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/locks/{lock}/holds/{id}/heartbeat"}}
        HoldFinish: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/locks/{lock}/holds/{id}/finish"}}

  Alerts:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/alerts
      Timeout: 29
      Policies: [!Ref ChecksKeys, !Ref ChangesRows, !Ref ListsRows, !Ref QueuesEffects]
      Events:
        Acknowledge: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/alerts/ack}}
        Alert: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/alerts"}}
        Alertmanager: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/integrations/alertmanager"}}
        Silence: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/silences"}}
        EndSilence: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: DELETE, Path: "/v1/silences/{id}"}}

  Jobs:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/jobs
      Policies:
        - !Ref ChecksKeys
        - !Ref ChangesRows
        - Statement:
            - Effect: Allow
              Action: dynamodb:DeleteItem
              Resource: !GetAtt Table.Arn
      Events:
        ClaimRun: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/jobs/{job}/runs"}}
        StartJob: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/jobs/{job}/start"}}
        PauseJob: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: PUT, Path: "/v1/jobs/{job}/pause"}}
        ResumeJob: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: DELETE, Path: "/v1/jobs/{job}/pause"}}
        PreviewRun: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/jobs/{job}/dry-run"}}
        DropOwed: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: DELETE, Path: "/v1/jobs/{job}/owed"}}
        DeleteJob: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: DELETE, Path: "/v1/jobs/{job}"}}
        PutWorkspace: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: PUT, Path: "/v1/workspaces/{id}"}}
        DeleteWorkspace: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: DELETE, Path: "/v1/workspaces/{id}"}}
        ConfirmMissing: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/reconciler/confirm}}
        GetPingUrl: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/jobs/{job}/ping-url"}}
        ReplacePingUrl: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/jobs/{job}/ping-url"}}
        PingByGet: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/pings/{secret}"}}
        SignalByGet: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/pings/{secret}/{signal}"}}
        PingByHead: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: HEAD, Path: "/v1/pings/{secret}"}}
        SignalByHead: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: HEAD, Path: "/v1/pings/{secret}/{signal}"}}
        PingByPost: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/pings/{secret}"}}
        SignalByPost: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/pings/{secret}/{signal}"}}

  Locks:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/locks
      Policies: [!Ref ChecksKeys, !Ref ChangesRows, !Ref SendsHints]
      Events:
        TakeLock: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/locks/{lock}/holds"}}
        PollHold: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/locks/{lock}/holds/{id}/poll"}}
        BreakHold: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: DELETE, Path: "/v1/locks/{lock}/holds/{id}"}}

  Wait:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/wait
      Timeout: 29
      ReservedConcurrentExecutions: !If [ReservesWaits, !Ref WaitConcurrency, !Ref AWS::NoValue]
      Policies:
        - !Ref ChecksKeys
        - Statement:
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:UpdateItem]
              Resource: !GetAtt Table.Arn
      Events:
        GetDeployment: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/apps/{app}/deployments/{id}"}}

  Connect:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/connect
      Policies:
        - !Ref ChecksKeys
        - Statement:
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem]
              Resource: !GetAtt Table.Arn
              Condition: {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": ["watch#*", "app#*", "lock#*"]}}

  Inbox:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/inbox
      MemorySize: 1024  # Reading a mail of 40 MB takes about 400.
      Timeout: 29
      ReservedConcurrentExecutions: !If [ReservesWaits, !Ref WaitConcurrency, !Ref AWS::NoValue]
      Environment:
        Variables:
          DIBS_MAIL_RULE_SET: !If [NeedsRuleSet, !Ref OwnRuleSet, !If [ReceivesMail, !Ref MailRuleSet, ""]]
      Policies:
        - !Ref ChecksKeys
        - !Ref ReadsCredentials
        - !Ref ChangesRows
        - !Ref KeepsRefreshTokens
        - !Ref ReadsMail
        - !Ref SendsHints
        - Statement:
            - !If
              - ReceivesMail
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub ${MailBucket.Arn}/incoming/*
              - !Ref AWS::NoValue
            # For `dibs inbox doctor`. These two actions cannot be limited to a resource.
            - Effect: Allow
              Action: [ses:DescribeActiveReceiptRuleSet, ses:GetIdentityVerificationAttributes]
              Resource: "*"
      Events:
        Lease: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/inboxes/{inbox}/leases"}}
        Doctor: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/inboxes/{inbox}/doctor"}}
        GetMessage: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/leases/{id}/message"}}
        ListMessages: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/leases/{id}/messages"}}
        GetRaw: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/leases/{id}/messages/{message}/raw"}}
        GetAttachment: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/leases/{id}/messages/{message}/attachments/{index}"}}
        GetLease: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/leases/{id}"}}
        Release: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: DELETE, Path: "/v1/leases/{id}"}}

  Admin:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/admin
      Policies:
        - !Ref ChecksKeys
        - !Ref ListsRows
        - Statement:
            - Effect: Allow
              Action: dynamodb:PutItem
              Resource: !GetAtt Table.Arn
      Events:
        Page: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/"}}
        PageFile: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/page/{file}"}}
        OpenApi: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/openapi.json"}}
        Health: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: /v1/health}}
        Me: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: /v1/me}}
        CreateKey: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/keys}}
        ListKeys: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: /v1/keys}}
        RevokeKey: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: DELETE, Path: "/v1/keys/{id}"}}
        ListEvents: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: /v1/events}}
        ListApps: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: /v1/apps}}
        GetApp: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/apps/{app}"}}
        ListQueue: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/apps/{app}/queue"}}
        ListDeployments: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/apps/{app}/deployments"}}
        ListAlerts: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/alerts"}}
        GetAlert: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/alert"}}
        ListSilences: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/silences"}}
        ListJobs: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/jobs"}}
        GetJob: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/jobs/{job}"}}
        ListRuns: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/jobs/{job}/runs"}}
        ListLocks: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/locks"}}
        GetLock: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/locks/{lock}"}}
        ListHolds: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/locks/{lock}/holds"}}
        ListWorkspaces: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/workspaces"}}
        GetWorkspace: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/workspaces/{id}"}}
        GetMissing: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: /v1/reconciler/missing}}
        ListChecks: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/checks"}}
        GetCheck: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/checks/{check}"}}
        ListCheckRuns: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/checks/{check}/runs"}}

  Exchange:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/exchange
      Layers: [!Ref Crypto]
      Policies:
        - !Ref ChecksKeys
        - Statement:
            # For its turn to fetch an issuer's keys.
            - Effect: Allow
              Action: dynamodb:UpdateItem
              Resource: !GetAtt Table.Arn
              Condition: {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": ["held#issuer-*"]}}
      Events:
        ExchangeToken: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/keys/exchange}}

  Probe:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/probe
      Timeout: 29
      Policies:
        - !Ref ChecksKeys
        - !Ref ReadsCredentials
        - !Ref NotifiesThroughAws
        - Statement:
            - Effect: Allow
              Action: sns:ListSubscriptionsByTopic
              Resource: !Sub arn:${AWS::Partition}:sns:*:${AWS::AccountId}:*
      Events:
        GetTopic: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: /v1/topic}}
        TestChannels: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/channels/test"}}
        VerifySetup: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: /v1/verify}}
        VerifyMail: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/verify/mail}}

  # The workers

  Relay:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/relay
      Timeout: 60
      Policies:
        - !Ref ReadsConfig
        - !Ref QueuesEffects
        - Statement:
            - Effect: Allow
              Action: [s3:PutObject, s3:ListBucket]
              Resource: [!GetAtt Parked.Arn, !Sub "${Parked.Arn}/*"]
            # SAM's policy for this trigger would allow every stream in the account.
            - Effect: Deny
              Action: [dynamodb:DescribeStream, dynamodb:GetRecords, dynamodb:GetShardIterator]
              NotResource: !GetAtt Table.StreamArn
      Events:
        Stream:
          Type: DynamoDB
          Properties:
            Stream: !GetAtt Table.StreamArn
            StartingPosition: TRIM_HORIZON
            BatchSize: 100
            FunctionResponseTypes: [ReportBatchItemFailures]
            BisectBatchOnFunctionError: true
            MaximumRetryAttempts: 20
            MaximumRecordAgeInSeconds: 21600
            DestinationConfig: {OnFailure: {Destination: !GetAtt Parked.Arn}}
            FilterCriteria:
              Filters:
                - Pattern: '{"dynamodb": {"NewImage": {"wake": {"S": ["relay"]}}}}'

  Deliver:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/deliver
      Timeout: 30
      Environment:
        Variables:
          DIBS_PUBLIC_URL: !If [HasPublicUrl, !Ref PublicUrl, !Sub "https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}"]
      Policies:
        - !Ref ChecksKeys
        - !Ref ReadsCredentials
        - !Ref ChangesRows
        - !Ref ListsRows
        - !Ref QueuesEffects
        - !Ref NotifiesThroughAws
        - !Ref KeepsRefreshTokens
        - !Ref ReadsMail
        - !If
          - UsesCodeBuild
          - Statement:
              - Effect: Allow
                Action:
                  [codebuild:StartBuild, codebuild:StopBuild, codebuild:BatchGetBuilds, codebuild:ListBuildsForProject]
                Resource: !Sub arn:${AWS::Partition}:codebuild:${AWS::Region}:${AWS::AccountId}:project/${CodeBuildProject}
          - !Ref AWS::NoValue
        - Statement:
            - Effect: Allow
              Action: dynamodb:DeleteItem
              Resource: !GetAtt Table.Arn
            # Not SendsHints: a role takes ten managed policies, and SAM adds two.
            - Effect: Allow
              Action: execute-api:ManageConnections
              Resource: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${SocketApi}/watch/POST/@connections/*
            - Effect: Allow
              Action: sqs:ChangeMessageVisibility
              Resource: [!GetAtt WorkQueue.Arn, !GetAtt UrgentQueue.Arn, !GetAtt AlertsQueue.Arn]
            # SAM's policy for these triggers would allow every queue in the account.
            - Effect: Deny
              Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
              NotResource: [!GetAtt WorkQueue.Arn, !GetAtt UrgentQueue.Arn, !GetAtt AlertsQueue.Arn]
            - Effect: Allow
              Action: ssm:PutParameter
              Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/dibs/${AWS::StackName}/revoked
      Events:
        Work:
          Type: SQS
          Properties:
            Queue: !GetAtt WorkQueue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !FindInMap [Capacity, !Ref LambdaConcurrency, Work]}
        Urgent:
          Type: SQS
          Properties:
            Queue: !GetAtt UrgentQueue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            # A channel has one sender, so three that hang leave room for a fourth.
            ScalingConfig: {MaximumConcurrency: !FindInMap [Capacity, !Ref LambdaConcurrency, Urgent]}
        Alerts:
          Type: SQS
          Properties:
            Queue: !GetAtt AlertsQueue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !FindInMap [Capacity, !Ref LambdaConcurrency, Alerts]}

  Sweep:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/sweep
      Timeout: 55
      Policies: [!Ref ReadsConfig, !Ref ChangesRows, !Ref ListsRows, !Ref QueuesEffects, !Ref SendsHints]
      # The next minute's sweep is the retry.
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 120}
      Events:
        EveryMinute:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-sweep
            ScheduleExpression: rate(1 minute)
            Input: '{"scheduled_at": "<aws.scheduler.scheduled-time>"}'

  Reconcile:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/reconcile
      Timeout: 280
      Policies: [!Ref ReadsConfig, !Ref ReadsCredentials, !Ref ChangesRows]
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 300}
      Events:
        EveryFiveMinutes:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-reconcile
            ScheduleExpression: rate(5 minutes)
            Input: '{"scheduled_at": "<aws.scheduler.scheduled-time>"}'

  Alarms:
    Type: AWS::Serverless::Function
    Condition: TakesAlarms
    Properties:
      CodeUri: functions/alarms
      Policies: [!Ref ReadsConfig, !Ref ChangesRows, !Ref QueuesEffects]
      DeadLetterQueue: {Type: SQS, TargetArn: !GetAtt FailedEvents.Arn}
      Events:
        StateChange:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.cloudwatch]
              detail-type: [CloudWatch Alarm State Change]
              detail: {alarmName: [{wildcard: !Ref CloudWatchAlarms}]}

  BuildEvents:
    Type: AWS::Serverless::Function
    Condition: UsesCodeBuild
    Properties:
      CodeUri: functions/codebuild
      Policies:
        - Statement:
            - Effect: Allow
              Action: dynamodb:GetItem
              Resource: !GetAtt Table.Arn
            - Effect: Allow
              Action: sqs:SendMessage
              Resource: !GetAtt WorkQueue.Arn
      Events:
        Ended:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.codebuild]
              detail-type: [CodeBuild Build State Change]
              detail:
                project-name: [!Ref CodeBuildProject]
                build-status: [SUCCEEDED, FAILED, FAULT, TIMED_OUT, STOPPED]

  # Receiving mail through SES

  Mail:
    Type: AWS::Serverless::Function
    Condition: ReceivesMail
    Properties:
      CodeUri: functions/mail
      MemorySize: 1024  # Reading a mail of 40 MB takes about 400.
      Timeout: 60
      DeadLetterQueue: {Type: SQS, TargetArn: !GetAtt FailedEvents.Arn}
      Policies:
        - !Ref ReadsConfig
        - !Ref SendsHints
        - Statement:
            - Effect: Allow
              Action: dynamodb:PutItem
              Resource: !GetAtt Table.Arn
            - Effect: Allow
              Action: s3:GetObject
              Resource: !Sub ${MailBucket.Arn}/incoming/*
            - Effect: Allow
              Action: s3:PutObject
              Resource: !Sub ${MailBucket.Arn}/parsed/*

  MailBucket:
    Type: AWS::S3::Bucket
    Condition: ReceivesMail
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      PublicAccessBlockConfiguration:
        {BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true}
      LifecycleConfiguration:
        Rules: [{Status: Enabled, ExpirationInDays: 3}]

  SesMayStoreMail:
    Type: AWS::S3::BucketPolicy
    Condition: ReceivesMail
    Properties:
      Bucket: !Ref MailBucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: ses.amazonaws.com}
            Action: s3:PutObject
            Resource: !Sub ${MailBucket.Arn}/incoming/*
            Condition: {StringEquals: {"aws:SourceAccount": !Ref AWS::AccountId}}

  SesMayInvokeMail:
    Type: AWS::Lambda::Permission
    Condition: ReceivesMail
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Mail
      Principal: ses.amazonaws.com
      SourceAccount: !Ref AWS::AccountId

  # Creating a rule set does not activate it. `dibs init` does, and only if no other is active.
  OwnRuleSet:
    Type: AWS::SES::ReceiptRuleSet
    Condition: NeedsRuleSet

  MailRule:
    Type: AWS::SES::ReceiptRule
    Condition: ReceivesMail
    DependsOn: [SesMayStoreMail, SesMayInvokeMail]
    Properties:
      RuleSetName: !If [NeedsRuleSet, !Ref OwnRuleSet, !Ref MailRuleSet]
      Rule:
        Enabled: true
        ScanEnabled: true
        Recipients: [!Ref MailDomain]
        Actions:
          - S3Action: {BucketName: !Ref MailBucket, ObjectKeyPrefix: incoming/}
          - LambdaAction: {FunctionArn: !GetAtt Mail.Arn, InvocationType: Event}

  # Watching Dibs itself. These go straight to SNS, so they need no part of Dibs to work.

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Effects are parked. Fix the cause in the logs, then run `dibs replay`.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetters.QueueName}]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]

  FailedEventsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Mail or alarm events are parked. Fix the cause in the logs, then run `dibs replay`.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt FailedEvents.QueueName}]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]

  StreamAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Builds and alerts are over a minute late. Check the logs, and Lambda's concurrency.
      Namespace: AWS/Lambda
      MetricName: IteratorAge
      Dimensions: [{Name: FunctionName, Value: !Ref Relay}]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 60000
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]

  # Age alone is no fault, since timers and retries are postponed messages. Lambda keeps polling
  # while they wait, so a queue is stalled only if it holds an old message and is not polled.
  QueueStalledAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Nothing reads a queue, so builds and alerts wait. Check Deliver's triggers and its role.
      Metrics:
        - Id: work_age
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/SQS, MetricName: ApproximateAgeOfOldestMessage, Dimensions: [{Name: QueueName, Value: !GetAtt WorkQueue.QueueName}]}
            Period: 60
            Stat: Maximum
        - Id: work_received
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/SQS, MetricName: NumberOfMessagesReceived, Dimensions: [{Name: QueueName, Value: !GetAtt WorkQueue.QueueName}]}
            Period: 60
            Stat: Sum
        - Id: work_empty
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/SQS, MetricName: NumberOfEmptyReceives, Dimensions: [{Name: QueueName, Value: !GetAtt WorkQueue.QueueName}]}
            Period: 60
            Stat: Sum
        - Id: work
          ReturnData: false
          Expression: IF(FILL(work_age, 0) > 120 AND FILL(work_received, 0) + FILL(work_empty, 0) == 0, 1, 0)
        - Id: urgent_age
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/SQS, MetricName: ApproximateAgeOfOldestMessage, Dimensions: [{Name: QueueName, Value: !GetAtt UrgentQueue.QueueName}]}
            Period: 60
            Stat: Maximum
        - Id: urgent_received
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/SQS, MetricName: NumberOfMessagesReceived, Dimensions: [{Name: QueueName, Value: !GetAtt UrgentQueue.QueueName}]}
            Period: 60
            Stat: Sum
        - Id: urgent_empty
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/SQS, MetricName: NumberOfEmptyReceives, Dimensions: [{Name: QueueName, Value: !GetAtt UrgentQueue.QueueName}]}
            Period: 60
            Stat: Sum
        - Id: urgent
          ReturnData: false
          Expression: IF(FILL(urgent_age, 0) > 120 AND FILL(urgent_received, 0) + FILL(urgent_empty, 0) == 0, 1, 0)
        - Id: alerts_age
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/SQS, MetricName: ApproximateAgeOfOldestMessage, Dimensions: [{Name: QueueName, Value: !GetAtt AlertsQueue.QueueName}]}
            Period: 60
            Stat: Maximum
        - Id: alerts_received
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/SQS, MetricName: NumberOfMessagesReceived, Dimensions: [{Name: QueueName, Value: !GetAtt AlertsQueue.QueueName}]}
            Period: 60
            Stat: Sum
        - Id: alerts_empty
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/SQS, MetricName: NumberOfEmptyReceives, Dimensions: [{Name: QueueName, Value: !GetAtt AlertsQueue.QueueName}]}
            Period: 60
            Stat: Sum
        - Id: alerts
          ReturnData: false
          Expression: IF(FILL(alerts_age, 0) > 120 AND FILL(alerts_received, 0) + FILL(alerts_empty, 0) == 0, 1, 0)
        - {Id: stalled, ReturnData: true, Expression: "SUM([work, urgent, alerts])"}
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]

  # The API's functions show in ApiErrors, and those for mail and alarms in FailedEvents.
  FunctionErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A worker crashed, timed out or could not start. Check the logs.
      Metrics:
        - Id: deliver
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref Deliver}]}
            Period: 60
            Stat: Sum
        - Id: relay
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref Relay}]}
            Period: 60
            Stat: Sum
        - Id: sweep
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref Sweep}]}
            Period: 60
            Stat: Sum
        - Id: reconcile
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref Reconcile}]}
            Period: 60
            Stat: Sum
        - {Id: errors, ReturnData: true, Expression: "SUM([deliver, relay, sweep, reconcile])"}
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]

  FunctionThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Lambda keeps throttling a worker, so builds and alerts are late. Raise Lambda's concurrency.
      Metrics:
        - Id: deliver
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Throttles, Dimensions: [{Name: FunctionName, Value: !Ref Deliver}]}
            Period: 60
            Stat: Sum
        - Id: relay
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Throttles, Dimensions: [{Name: FunctionName, Value: !Ref Relay}]}
            Period: 60
            Stat: Sum
        - Id: sweep
          ReturnData: false
          MetricStat:
            Metric: {Namespace: AWS/Lambda, MetricName: Throttles, Dimensions: [{Name: FunctionName, Value: !Ref Sweep}]}
            Period: 60
            Stat: Sum
        - {Id: throttles, ReturnData: true, Expression: "SUM([deliver, relay, sweep])"}
      # One burst is no fault, and a lone message is tried only every three minutes.
      EvaluationPeriods: 10
      DatapointsToAlarm: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]

  ApiErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The API answers 5xx. Check the logs, the table and Lambda's concurrency.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{Name: ApiId, Value: !Ref Api}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]

  WorkerErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A worker is failing, and may park work. Check the logs, then run `dibs replay`.
      Namespace: Dibs
      MetricName: worker.failed
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]

  FailOpenAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The table did not answer in time, so alerts went out without dedupe. Check DynamoDB.
      Namespace: Dibs
      MetricName: alert.fail_open
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]

  UndeliverableAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A channel or the orchestrator refused an effect for good. Run `dibs channel test`.
      Namespace: Dibs
      MetricName: effect.undeliverable
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]

  SweepSilentAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The sweep has not finished for 15 minutes. Check its schedule and the logs.
      Namespace: Dibs
      MetricName: sweep.due_rows
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: SampleCount
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      # The time before the stack existed would count as silence.
      WarmUpConfiguration: {WarmUpPeriodDurationInMinutes: 15, OnlyStartEvaluatingAfterWarmUpPeriodEnds: true}
      AlarmActions: [!Ref Topic]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "log", "width": 8, "height": 12, "properties": {"title": "Outcomes", "region": "${AWS::Region}", "view": "table",
            "query": "SOURCE '${Logs}' | filter times > 0 | stats sum(times) as total by message | sort message asc"}},
          {"type": "metric", "width": 8, "properties": {"title": "Faults", "region": "${AWS::Region}", "stat": "Sum",
            "metrics": [["Dibs", "worker.failed", "service", "${AWS::StackName}"],
              ["Dibs", "alert.fail_open", "service", "${AWS::StackName}"],
              ["Dibs", "effect.undeliverable", "service", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Rows due at a sweep", "region": "${AWS::Region}", "stat": "Maximum",
            "metrics": [["Dibs", "sweep.due_rows", "service", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Requests", "region": "${AWS::Region}", "stat": "Sum",
            "metrics": [["AWS/ApiGateway", "Count", "ApiId", "${Api}"],
              ["AWS/ApiGateway", "4xx", "ApiId", "${Api}"],
              ["AWS/ApiGateway", "5xx", "ApiId", "${Api}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Stream age, in ms", "region": "${AWS::Region}", "stat": "Maximum",
            "metrics": [["AWS/Lambda", "IteratorAge", "FunctionName", "${Relay}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Oldest message, in s", "region": "${AWS::Region}", "stat": "Maximum",
            "metrics": [["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${WorkQueue.QueueName}"],
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${UrgentQueue.QueueName}"],
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${AlertsQueue.QueueName}"],
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${DeadLetters.QueueName}"]]}}
        ]}

Outputs:
  Format:
    Description: The stored format, by which `dibs config push` knows what the stack can read.
    Value: "3"
  Url:
    Value: !If [HasPublicUrl, !Ref PublicUrl, !Sub "https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}"]
  SettingsPath:
    Description: Where Parameter Store holds the signing keys and the configuration.
    Value: !Sub /dibs/${AWS::StackName}
  Logs:
    Description: The log group of every function.
    Value: !Ref Logs
  Topic:
    Description: Subscribe to this to hear from Dibs.
    Value: !Ref Topic
  OwnRuleSet:
    Condition: NeedsRuleSet
    Value: !Ref OwnRuleSet
